import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.findings import errors
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.registry import CHECKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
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
    ("t4", {"pcie_width": 4, **BUSY}, "pcie_width warn reboot", {"min_pcie_width": 4}),
    ("l40s", {"pcie_generation": 3, **BUSY}, "pcie_generation warn reboot", {"min_pcie_generation": 3}),
    ("t4", {"volatile_pcie_replays": 1001}, "pcie_replays warn none", {"max_pcie_replays": 2000}),
    ("a100", {"temperature": 85}, "temperature warn none", {"min_temperature_margin": 4}),
    ("t4", {"temperature": 94}, "temperature fail none", None),
    ("h100", {"temperature": 84}, "temperature warn none", {"min_temperature_margin": 0}),
    ("h100", {"temperature": 88}, "temperature warn none", None),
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
    (
        "a100",
        {"volatile_power_violation_ns": ALWAYS_NS, **BUSY},
        "power_violation warn none",
        {"max_power_violation": 100},
    ),
    ("h100", {"volatile_nvlinks_down": [4]}, "nvlink fail reset", {"min_nvlinks": 17}),
    ("h100", {"fabric_status": 999}, "fabric fail reset", None),
    ("b200", {"fabric_health": 2}, "fabric fail reset", None),
    ("b200", {"fabric_health": 3}, "fabric warn none", None),
    ("gb200", {"unrepairable_memory": True}, "memory_health fail replace", None),
    ("a100", {"remap_histogram": [639, 0, 0, 0, 1]}, "memory_health warn none", None),
    ("a100", {"memory_temperature": 96}, "memory_health warn none", {"max_memory_temperature": 96}),
    ("v100", {"memory_temperature": 86}, "memory_health warn none", None),
    ("h100", {"memory_temperature": 96}, "memory_health warn none", None),
]


@pytest.mark.parametrize(("board", "readings", "finding", "lenient"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_fault_is_found_on_its_gpu_with_its_remedy(node, health, board, readings, finding, lenient):
    host = node(board, board, driver="580")
    host.set(1, **readings)
    check, severity, remedy = finding.split()
    result = health()
    assert result.found == [(check, 1, severity, remedy)]
    assert result["status"] == severity
    assert result["findings"][0]["uuid"] == host.column("uuid")[1]
    assert result["findings"][0]["serial"] == host.column("serial")[1]
    assert result["findings"][0]["pci_bus_id"] == "0000:0f:00.0"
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
    assert health(expected_gpus=2, remember=False).found == []
    assert host.writes() == []
    assert not host.run_dir.exists()
    assert not host.state_dir.exists()


@pytest.mark.parametrize(
    ("board", "readings"),
    [
        ("t4", {"pcie_width": 8, "pcie_generation": 1}),
        ("a100", {"pcie_generation": 1}),
        ("l40s", {"pcie_width": 8, **BUSY}),
        ("l40s", {"integrated": True, **BUSY}),
        ("l40s", {"pcie_width": 1, "pcie_generation": 1, **BUSY}),
        ("rtx3090", {"pcie_idle_width": 2}),
        ("l40s", {"volatile_power_violation_ns": ALWAYS_NS, "clock_event_reasons": 0x4}),
        ("l40s", {"volatile_power_violation_ns": ALWAYS_NS, "watts": 150, **BUSY}),
        ("a100", {"remap_histogram": [630, 8, 2, 0, 0]}),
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
    assert result.found == [("pcie_width", 2, "fail", "reboot"), ("pcie_generation", 0, "fail", "reboot")]
    assert "idle" in result.reason("pcie_generation", 1)


def test_checks_that_cannot_run_are_listed_with_the_reason(node, health):
    host = node("t4", "rtx3090", "a100", "h100", driver="535")
    apply({"gpus": [2], "mig": {"7g.80gb": 1}}, NvmlOptions())
    host.fault("not_root")
    result = health()
    assert result["status"] == "pass"
    for check, index, reason in [
        ("gpu_count", None, "expected_gpus is not set"),
        ("row_remapping", 0, "does not support"),
        ("nvlink", 0, "no NVLink"),
        ("ecc_double_bit", 1, "does not support"),
        ("pending_modes", 1, "does not support"),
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
    apply({"overrides": [{"gpus": [0], "ecc": False}, {"gpus": [1], "mig": True}]}, NvmlOptions())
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
    node("a100").set(0, volatile_power_violation_ns=ALWAYS_NS, **BUSY)
    apply({"persistence_mode": True, "power_limit": 250}, NvmlOptions())
    result = health()
    assert result.found == []
    assert "below the default" in result.reason("power_violation", 0)


def test_power_capping_while_idle_is_not_held_against_the_next_job(node, health):
    host = node("l40s")
    host.set(0, volatile_power_violation_ns=ALWAYS_NS)
    assert health().found == []
    host.set(0, **BUSY)
    assert health().found == []
    host.set(0, volatile_power_violation_ns=2 * ALWAYS_NS)
    assert health().found == [("power_violation", 0, "warn", "none")]


def test_a_degree_above_the_operating_maximum_is_not_called_slowdown(node, health):
    host = node("h100", driver="580")
    host.set(0, temperature_margin=-1)
    (finding,) = health(min_temperature_margin=0)["findings"]
    assert finding["summary"].startswith("it is 1 C above its maximum operating temperature")
    host.set(0, temperature_margin=-5)
    assert health()["findings"][0]["summary"].startswith("it is 3 C above its slowdown temperature")
    host.set(0, missing_fields=[194])
    assert health().found == [("temperature", 0, "warn", "none")]


def test_a_link_is_judged_by_its_peers_and_its_own_past(node, health):
    host = node("l40s", "l40s")
    host.set(0, **BUSY)
    host.set(1, pcie_width=8, **BUSY)
    (finding,) = health()["findings"]
    assert "another GPU of its model has x16" in finding["message"]
    assert finding["advisory"]
    host.set(0, pcie_width=8)
    host.reboot()
    (finding,) = health()["findings"]
    assert finding["index"] == 0
    assert "was x16 in this slot" in finding["message"]


def test_an_idle_link_that_was_once_wide_enough_meets_the_minimum(node, health):
    host = node("rtx3090")
    host.set(0, pcie_idle_width=4, **BUSY)
    assert health(min_pcie_width=16).found == []
    host.set(0, utilization=0)
    assert "idle" in health(min_pcie_width=16).reason("pcie_width", 0)


@pytest.mark.parametrize(
    ("reading", "remedy"), [({"remap_failed": True}, "replace"), ({"volatile_remap_pending": True}, "reset")]
)
@pytest.mark.parametrize("refusals", [{}, {"GetRemappedRows": 3}], ids=["by call", "by field"])
def test_a_bad_row_is_found_with_mig_on_wherever_nvml_answers(node, health, reading, remedy, refusals):
    host = node("h100", driver="580")
    apply({"persistence_mode": True, "mig": {"7g.80gb": 1}}, NvmlOptions())
    host.set(0, remap_with_mig=True, remapped_rows_uncorrected=1, refusals=refusals, **reading)
    assert health().found == [("row_remapping", 0, "fail", remedy)]


@pytest.mark.parametrize(
    ("call", "check"),
    [("GetTotalEccErrors", "ecc_double_bit"), ("GetRemappedRows", "row_remapping"), ("field 230", "recovery")],
)
def test_a_read_that_fails_is_no_pass_and_drains_nothing(node, health, call, check):
    node("h100", driver="580").set(0, refusals={call: 999})
    result = health(fail_checks=[check])
    assert result["status"] == "warn"
    assert all(finding["advisory"] for finding in result["findings"])
    assert check in [row["check"] for row in errors(result)]


@pytest.mark.parametrize(
    ("board", "call", "reading", "check"),
    [
        ("h100", "GetRepairStatus", {"remap_failed": True}, "row_remapping"),
        ("h100", "GetRemappedRows", {"volatile_repair_pending": True}, "row_remapping"),
        ("h100", "GetRowRemapperHistogram", {"unrepairable_memory": True}, "memory_health"),
        ("t4", "GetRetiredPages", {"volatile_retirement_pending": True}, "retired_pages"),
    ],
)
def test_a_read_that_fails_hides_no_other_fault(node, health, board, call, reading, check):
    node(board, driver="580").set(0, refusals={call: 999}, **reading)
    assert [row[::2] for row in health().found] == [(check, "fail"), (check, "warn")]


def test_deprecated_calls_give_way_to_newer_ones_or_are_listed(node, health):
    host = node("b200", "b200", "a100", driver="580")
    host.fault("deprecated")
    host.set(0, fabric_status=999, refusals={"GetRepairStatus": 26, "field 82": 26})
    host.set(2, temperature=95, clock_event_reasons=0x88)
    result = health()
    assert [row[:2] for row in result.found] == [("fabric", 0), ("temperature", 2), ("slowdown", 2)]
    assert result.reason("row_remapping", 0) == "pending repairs: the driver has deprecated it"
    assert result.reason("memory_health", 0).startswith("memory temperature: ")
    assert errors(result) == []


def test_a_fault_of_ours_in_one_check_neither_fails_the_node_nor_hides_the_others(node, monkeypatch):
    def broken(node, gpu):
        raise KeyError("oops")

    node("t4").set(0, temperature=90)
    monkeypatch.setitem(CHECKS, "recovery", CHECKS["recovery"]._replace(on_gpu=[broken]))
    result = examine(NvmlOptions())
    assert result["status"] == "warn"
    assert [finding["check"] for finding in result["findings"]] == ["recovery", "temperature"]
    assert [row["check"] for row in errors(result)] == ["recovery"]


@pytest.mark.parametrize(
    ("options", "wrong"),
    [
        ({"expected_driver": 580, "expected_model": "a100, Tesla T4", "expected_vbios": "*"}, []),
        ({"expected_driver": ["575", "580.95.*"], "expected_model": ["A100-SXM4", "T?"]}, []),
        ({"expected_driver": "58"}, [None]),
        ({"expected_model": "A10,T4"}, [0]),
        ({"expected_vbios": "1.2.3"}, [0, 1]),
    ],
)
def test_an_unexpected_driver_model_or_vbios_only_warns(node, health, options, wrong):
    node("a100", "t4", driver="580")
    assert health(**options).found == [("expected", index, "warn", "none") for index in wrong]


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
