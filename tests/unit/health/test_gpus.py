import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml import Driver
from gpusim.boards import BOARDS

ALWAYS_NS = int(max(time.monotonic() + 3600, 7200) * 1e9)
BUSY = {"utilization": 100}

# The board, its readings, the one finding that they give, and options under which they give none.
FAULTS = [
    ("a100", {"volatile_ecc_uncorrected": 1}, "ecc_double_bit fail reset", {"max_double_bit_errors": 1}),
    ("a100", {"volatile_ecc_corrected": 1001}, "ecc_single_bit warn none", {"max_single_bit_errors": "1001"}),
    ("h100", {"sram_threshold_exceeded": True}, "ecc_sram fail replace", None),
    ("t4", {"volatile_retirement_pending": True}, "retired_pages fail reboot", None),
    (
        "v100",
        {"retired_pages_corrected": 30, "retired_pages_uncorrected": 30},
        "retired_pages fail replace",
        {"max_retired_pages": 60},
    ),
    ("a100", {"volatile_remap_pending": True, "remapped_rows_uncorrected": 1}, "row_remapping fail reset", None),
    ("a100", {"volatile_remap_pending": True, "remapped_rows_corrected": 1}, "row_remapping warn reset", None),
    ("l40s", {"remap_failed": True, "volatile_remap_pending": True}, "row_remapping fail replace", None),
    ("b200", {"volatile_repair_pending": True}, "row_remapping fail reboot", None),
    ("h100", {"volatile_recovery_action": 1}, "recovery fail reset", None),
    ("h100", {"volatile_recovery_action": 2}, "recovery fail reboot", None),
    ("h100", {"volatile_recovery_action": 99}, "recovery warn none", None),
    ("a100", {"pcie_width": 8}, "pcie_width warn reboot", {"min_pcie_width": 8}),
    ("t4", {"pcie_width": 4}, "pcie_width warn reboot", {"min_pcie_width": 4}),
    ("l40s", {"pcie_generation": 3, **BUSY}, "pcie_generation warn reboot", {"min_pcie_generation": 3}),
    ("t4", {"volatile_pcie_replays": 1001}, "pcie_replays warn none", {"max_pcie_replays": 2000}),
    ("a100", {"temperature": 85}, "temperature warn none", {"min_temperature_margin": 4}),
    ("t4", {"temperature": 94}, "temperature fail none", None),
    ("h100", {"temperature": 84}, "temperature warn none", {"min_temperature_margin": 0}),
    ("h100", {"temperature": 90}, "temperature fail none", None),
    ("a100", {"clock_event_reasons": 0x68}, "slowdown fail none", None),
    ("a100", {"clock_event_reasons": 0x88}, "slowdown fail none", None),
    ("a100", {"clock_event_reasons": 0x8}, "slowdown warn none", None),
    ("a100", {"clock_event_reasons": 0x20}, "slowdown warn none", None),
    (
        "a100",
        {"volatile_thermal_violation_ns": ALWAYS_NS // 10},
        "thermal_violation warn none",
        {"max_thermal_violation": "50%"},
    ),
    ("a100", {"volatile_power_violation_ns": ALWAYS_NS}, "power_violation warn none", {"max_power_violation": 100}),
    ("h100", {"volatile_nvlinks_down": [4]}, "nvlink fail reset", {"min_nvlinks": 17}),
    ("h100", {"fabric_state": 2}, "nvlink warn none", None),
    ("h100", {"fabric_status": 999}, "nvlink fail reset", None),
]


@pytest.mark.parametrize(("board", "readings", "finding", "lenient"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_fault_is_found_on_its_gpu_with_its_remedy(node, health, board, readings, finding, lenient):
    host = node(board, board, driver="580")
    host.set(1, **readings)
    check, severity, remedy = finding.split()
    result = health()
    assert (result["status"], result.found) == (severity, [(check, 1, severity, remedy)])
    assert result["findings"][0]["uuid"] == host.column("uuid")[1]
    assert health(gpus=[0])["status"] == "pass"
    skipped = health(skip_checks=[check])
    assert (skipped["status"], skipped.reason(check)) == ("pass", "it is turned off")
    if lenient:
        assert health(**lenient).found == []


@pytest.mark.parametrize("driver", ["470", "535", "575", "610"])
@pytest.mark.parametrize("board", BOARDS)
def test_healthy_boards_pass_and_are_only_read(node, health, board, driver):
    host = node(board, board, driver=driver)
    host.set(1, **BUSY)
    assert health(expected_gpus=2).found == []
    assert host.writes() == []
    assert not host.run_dir.exists()
    assert not host.state_dir.exists()


@pytest.mark.parametrize(
    ("board", "readings"),
    [
        ("t4", {"pcie_width": 8, "pcie_generation": 1}),
        ("a100", {"pcie_generation": 1}),
        ("h100", {"pcie_slot_generation": 4, **BUSY}),
        ("a100", {"aggregate_ecc_uncorrected": 40, "aggregate_ecc_corrected": 10**6, "remapped_rows_uncorrected": 3}),
        ("t4", {"retired_pages_uncorrected": 5, "volatile_ecc_corrected": 1000}),
        ("rtx3090", {"clock_event_reasons": 0x5}),
        ("a100", {"clock_event_reasons": 0x4, "volatile_power_violation_ns": ALWAYS_NS // 5, "temperature": 84}),
        ("a100", {"volatile_thermal_violation_ns": 30 * 10**9}),
    ],
)
def test_what_looks_alarming_and_is_not(node, health, board, readings):
    node(board).set(0, **readings)
    assert health().found == []


def test_an_explicit_pcie_minimum_fails_but_never_an_idle_board(node, health):
    host = node("l40s", "l40s", "t4")
    host.set(0, pcie_generation=3)
    host.job(0)
    result = health(min_pcie_generation=4, min_pcie_width=16)
    assert result.found == [("pcie_generation", 0, "fail", "reboot"), ("pcie_width", 2, "fail", "reboot")]
    assert "idle" in result.reason("pcie_generation", 1)


def test_checks_that_cannot_run_are_listed_with_the_reason(node, health):
    host = node("t4", "rtx3090", "a100", "h100", driver="535")
    apply({"gpus": [2], "mig": {"7g.80gb": 1}}, Driver())
    host.fault("not_root")
    host.fault("fail", gpu=0, call="ReplayCounter")
    result = health()
    assert result["status"] == "pass"
    for check, index, reason in [
        ("gpu_count", None, "expected_gpus is not set"),
        ("row_remapping", 0, "does not support"),
        ("nvlink", 0, "no NVLink"),
        ("pcie_replays", 0, "NVML error 999"),
        ("ecc_double_bit", 1, "does not support"),
        ("pending_modes", 1, "neither ECC nor MIG"),
        ("row_remapping", 2, "MIG instances"),
        ("nvlink", 2, "MIG turns NVLink off"),
        ("ecc_sram", 2, "needs root"),
        ("recovery", 3, "does not support"),
        ("temperature", 3, "limits as margins"),
        ("drift", None, "no policy"),
    ]:
        assert reason in result.reason(check, index)
    assert result.reason("ecc_double_bit", 0) is None


def test_a_pending_mode_warns_until_the_reboot(node, health):
    host = node("t4", "a100")
    host.fault("held", gpu=1)
    apply({"overrides": [{"gpus": [0], "ecc": False}, {"gpus": [1], "mig": True}]}, Driver())
    assert health().found == [("pending_modes", 0, "warn", "reboot"), ("pending_modes", 1, "warn", "reboot")]
    host.reboot()
    result = health()
    assert (result.found, result.reason("ecc_double_bit", 0)) == ([], "ECC is off")


@pytest.mark.parametrize(("driver", "found"), [("575", []), ("580", [("thermal_violation", 0, "warn", "none")])])
def test_the_newer_thermal_fields_serve_only_where_their_ids_mean_that(node, health, driver, found):
    node("h100", driver=driver).set(0, missing_fields=[75], volatile_thermal_violation_ns=ALWAYS_NS)
    result = health()
    assert (result.found, result.reason("thermal_violation", 0) is None) == (found, bool(found))


def test_a_lowered_power_limit_is_meant_to_throttle(node, health):
    node("a100").set(0, volatile_power_violation_ns=ALWAYS_NS)
    apply({"persistence_mode": True, "power_limit": 250}, Driver())
    result = health()
    assert result.found == []
    assert "below the default" in result.reason("power_violation", 0)


def test_failures_come_before_warnings(node, health):
    host = node("t4", "t4")
    host.set(0, temperature=90)
    host.set(1, volatile_ecc_uncorrected=2)
    result = health()
    assert (result["status"], [row[2] for row in result.found]) == ("fail", ["fail", "warn"])


@pytest.mark.parametrize("boards", [["v100"] * 4, ["v100"] * 8, ["a100"], ["a100", "h100", "h100", "t4"]], ids=str)
def test_unused_nvlinks_are_no_fault(node, health, boards):
    node(*boards)
    assert health().found == []


def test_a_card_beside_a_bridged_pair_is_no_fault_unless_links_are_required(node, health):
    host = node("a100", "a100", "a100")
    for gpu, links in enumerate(([1] * 12, [0] * 12, [])):
        host.set(gpu, nvlinks=links)
    result = health()
    assert result.found == []
    assert "without a bridge" in result.reason("nvlink", 2)
    assert health(min_nvlinks=12).found == [("nvlink", 2, "fail", "reset")]


def test_a_broken_link_in_a_whole_mesh_warns(node, health):
    node(*["v100"] * 8).set(3, volatile_nvlinks_down=[5])
    result = health()
    assert result.found == [("nvlink", 3, "warn", "reset")]
    assert "5 of 6 NVLinks are up (down: 5)" in result["findings"][0]["message"]


def test_a_gpu_cut_off_from_the_switches_fails_and_a_dead_switch_warns(node, health):
    host = node("a100", "a100")
    host.set(0, volatile_nvlinks_down=list(range(12)))
    assert health().found == [("nvlink", 0, "fail", "reset")]
    for gpu in (0, 1):
        host.set(gpu, volatile_nvlinks_down=[0, 1])
    assert health().found == [("nvlink", 0, "warn", "reset"), ("nvlink", 1, "warn", "reset")]
