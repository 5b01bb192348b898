import json

import pynvml  # noqa: F401 (once, and not in each of the many workers)
import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._hardware_check import experiments, readings, report
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from support import ROOT

ALL_CHECKS = readings.PER_GPU + readings.PER_NODE + experiments.WRITING + experiments.DISRUPTIVE
MATRIX = "\tGPU0\tGPU1\nGPU0\t X \t{0}\nGPU1\t{0}\t X \n"


@pytest.fixture(autouse=True)
def _no_waiting_and_no_real_driver(monkeypatch, tmp_path):
    monkeypatch.setattr(experiments, "_SETTLE_SECONDS", 0)
    monkeypatch.setattr(readings, "PROC", tmp_path / "proc")
    monkeypatch.setattr(readings, "run_program", lambda command: MATRIX.format("SYS"))


def run(gpus=None, write=False, disrupt=False, timeout=60):
    return report.run(NvmlOptions(timeout=timeout), gpus, write, disrupt)


def find(result, check, gpu=0):
    (found,) = [row for row in result["report"]["checks"] if (row["check"], row["gpu"]) == (check, gpu)]
    return found


def differing(result):
    return [row for row in result["report"]["checks"] if row["verdict"] == "differs" and row["check"] != "topology"]


def test_without_consent_nothing_is_written(make_host):
    host = make_host("a100", "t4").activate()
    result = run()
    assert host.writes() == []
    assert not result["changed"]
    assert {row["check"] for row in result["report"]["checks"]} == {check.__name__ for check in ALL_CHECKS}
    assert find(result, "power_limits", 1)["verdict"] == "holds"
    assert not differing(result)


@pytest.mark.parametrize(
    ("board", "driver"),
    [
        ("k80", "470"),
        ("v100", "535"),
        ("a100", "580"),
        ("h100", "590"),
        ("l40s", "595"),
        ("b200", "610"),
        ("rtx3090", "575"),
    ],
)
def test_the_simulator_keeps_every_assumption_and_ends_as_it_began(make_host, board, driver):
    host = make_host(board, driver=driver).activate()
    before = host.snapshot()
    result = run(disrupt=True)
    assert not differing(result)
    assert not result["problem"]
    assert result["changed"]
    assert find(result, "power_limit_write")["verdict"] == "holds"
    assert host.snapshot() == before


def test_a_sites_settings_come_back_after_a_mig_reset_and_a_lapse_of_persistence(make_host):
    host = make_host("a100").activate()
    policy = {"power_limit": 300, "locked_gpu_clocks": 1200, "compute_mode": "prohibited", "application_clocks": "max"}
    apply({"persistence_mode": True, "ecc": False, **policy}, NvmlOptions())
    before = host.snapshot()
    result = run(disrupt=True)
    assert find(result, "mig_cycle")["observed"]["devices"] == ["1g.10gb"]
    assert find(result, "without_persistence")["observed"]["power_limit_kept"] is False
    assert host.snapshot() == before


def test_accounting_records_are_spared(make_host):
    make_host("a100").activate()
    apply({"persistence_mode": True, "accounting": True}, NvmlOptions())
    result = run(disrupt=True)
    for check in ("accounting_write", "without_persistence", "mig_cycle"):
        assert "would erase" in find(result, check)["observed"]


def test_consent_to_write_touches_no_lock_ecc_persistence_or_mig(make_host):
    host = make_host("a100").activate()
    run(write=True)
    calls = " ".join(write["call"] for write in host.writes())
    assert "SetPowerManagementLimit" in calls
    assert not any(word in calls for word in ("Locked", "Ecc", "Persistence", "Mig"))


def test_only_one_idle_gpu_of_each_model_is_written_to(make_host):
    host = make_host("t4", "t4", "t4", "v100").activate()
    host.job(0)
    host.job(3)
    result = run(disrupt=True)
    assert {write["gpu"] for write in host.writes()} == {1}
    assert find(result, "power_limit_write", 3)["observed"] == "a job is using it"


def test_nothing_is_written_under_a_power_cap_or_with_mig_on(make_host):
    host = make_host("a100", "t4").activate()
    apply({"gpus": [0], "mig": {"3g.40gb": 1}}, NvmlOptions())
    writes = host.writes()
    result = run(gpus=0, disrupt=True)
    assert not differing(result)
    assert find(result, "mig_profiles")["observed"]["profiles"]["3g.40gb"]["starts"] == [0, 4]
    CAP.lasting.save({"limit": 70, "before": {}})
    assert not run(gpus=1, disrupt=True)["changed"]
    assert host.writes() == writes


@pytest.mark.parametrize(
    ("check", "kind", "call", "code"),
    [
        ("identity", "fail", "GetMinorNumber", 999),
        ("settings_readable", "fail", "GetComputeMode", 2),
        ("xid_events", "fail", "EventSetWait", 2),
        ("power_limit_write", "ignore", "SetPowerManagementLimit", None),
        ("power_limit_range", "ignore", "SetPowerManagementLimit", None),
        ("application_clocks_write", "ignore", "SetApplicationsClocks", None),
        ("gpu_clock_lock", "fail", "SetGpuLockedClocks", 3),
        ("ecc_is_staged", "ignore", "SetEccMode", None),
        ("mig_cycle", "ignore", "SetComputeMode", None),
    ],
)
def test_a_driver_that_behaves_otherwise_is_reported(make_host, monkeypatch, check, kind, call, code):
    for module, name in ((readings, "PER_GPU"), (experiments, "WRITING"), (experiments, "DISRUPTIVE")):
        monkeypatch.setattr(module, name, [one for one in getattr(module, name) if one.__name__ == check])
    make_host("a100", driver="580").activate().fault(kind, call=call, code=code)
    assert check in run(disrupt=True)["summary"]["differs"]


def test_the_minor_and_the_topology_are_compared_with_the_kernel_and_nvidia_smi(make_host, monkeypatch):
    make_host("a100", "a100").activate()
    for bus_id, minor in with_nvml(
        NvmlOptions(), lambda nvml: [(gpu.pci_bus_id, gpu.minor + gpu.index) for gpu in discover(nvml)]
    ):
        (readings.PROC / bus_id).mkdir(parents=True)
        (readings.PROC / bus_id / "information").write_text(f"Model: \t A100\nDevice Minor: \t {minor}\n")
    result = run()
    assert [find(result, "device_file", gpu)["verdict"] for gpu in (0, 1)] == ["holds", "differs"]
    assert find(result, "topology", None)["verdict"] == "differs"
    monkeypatch.setattr(readings, "run_program", lambda command: MATRIX.format("NV12"))
    assert find(run(), "topology", None)["verdict"] == "holds"


def test_a_setting_that_cannot_be_put_back_stops_the_checks_and_is_named(make_host):
    host = make_host("t4").activate()
    host.fault("fail", call="SetPowerManagementLimit", skip=1)
    result = run(write=True)
    assert "power_limit of GPU 0 is not back at 70" in result["problem"]
    assert result["report"]["checks"][-1]["check"] == "power_limit_write"


def test_a_hang_ends_with_the_report_so_far(make_host):
    make_host("t4").activate().fault("hang", call="SetComputeMode")
    result = run(write=True, timeout=3)
    assert "During compute_mode_write on GPU 0" in result["report"]["stopped"]
    assert find(result, "power_limit_write")["verdict"] == "holds"


def test_the_report_names_no_card_even_in_messages(make_host):
    host = make_host("a100", "t4").activate()
    names = with_nvml(
        NvmlOptions(), lambda nvml: [(gpu.uuid[4:], gpu.serial, gpu.pci_bus_id) for gpu in discover(nvml)]
    )
    host.fault("fail", gpu=0, call="GetPowerManagementLimitConstraints", skip=3)
    host.fault("dropped", gpu=1)
    text = json.dumps(run()["report"])
    assert "(removed)" in text
    assert not [name for gpu in names for name in gpu if name in text]


def test_a_selector_that_matches_nothing_is_refused(make_host):
    make_host("t4").activate()
    with pytest.raises(Invalid, match="5"):
        run(gpus=5)


def test_the_guide_lists_every_check():
    guide = (ROOT / "docs/real-gpu-check.md").read_text()
    assert [check.__name__ for check in ALL_CHECKS if f"`{check.__name__}`" not in guide] == []
