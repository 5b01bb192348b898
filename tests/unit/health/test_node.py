import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError, Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import run
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.checks.xid import IGNORE_XIDS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.findings import errors
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.node import Node
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import parse_options
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.registry import CHECKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply, reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import NODE, POLICY
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.holds import hold


@pytest.mark.parametrize(
    ("fault", "severity", "remedy", "words"),
    [
        ("not_installed", "fail", "none", "No NVIDIA driver is installed"),
        ("unloaded", "fail", "reboot", "not loaded"),
        ("mismatch", "fail", "reboot", "version mismatch"),
        ("no_permission", "warn", "none", "needs root"),
    ],
)
def test_a_driver_that_does_not_start_is_a_finding(node, health, fault, severity, remedy, words):
    node("t4").fault(fault)
    result = health()
    assert result.found == [("driver", None, severity, remedy)]
    assert words in result["findings"][0]["message"]
    left_out = {row["check"] for row in result["not_checked"] if row["reason"] == "it needs the driver"}
    assert set(CHECKS) - left_out == {"driver", "infiniband", "xid", "sxid", "lost", "repeat_offender", "records"}


def test_a_node_that_should_have_no_gpu_needs_no_driver(node, health):
    node().fault("not_installed")
    assert health(expected_gpus=0)["status"] == "pass"


def test_a_hung_driver_fails(node, health):
    node("t4").fault("hang", call="nvmlInit")
    result = health(timeout=2)
    assert result.found == [("driver", None, "fail", "reboot")]
    assert "did not answer within 2 s" in result["findings"][0]["message"]


def test_a_hung_gpu_is_named_and_the_others_are_examined(node, health):
    host = node("t4", "t4")
    host.fault("hang", gpu=0, call="GetTotalEccErrors")
    host.set(1, volatile_ecc_uncorrected=1)
    result = health(timeout=2, skip_checks="lost")
    assert result.found == [("driver", 0, "fail", "reboot"), ("ecc_double_bit", 1, "fail", "reset")]
    assert result["findings"][0]["serial"] == host.column("serial")[0]


def test_a_slow_driver_warns_and_the_node_is_not_proved_healthy(node):
    node("t4")
    options = parse_options({"expected_gpus": 2})
    result = with_nvml(NvmlOptions(), lambda nvml: run._Examination(Node(nvml, options), False, -1).run())
    assert [row["check"] for row in result["findings"]] == ["gpu_count", "driver"]
    assert [row["check"] for row in errors(result)] == ["driver"]
    assert {row["reason"] for row in result["not_checked"] if row["index"] == 0} == {"the time limit was reached"}


def test_a_missing_binding_is_our_own_error_and_no_finding(node):
    def missing():
        raise GpuFleetError("no nvidia-ml-py")

    node("t4")
    with pytest.raises(GpuFleetError, match="no nvidia-ml-py"):
        run.examine(NvmlOptions(load_binding=missing))


def test_a_session_of_the_caller_gives_the_same_result(node, health):
    node("a100", "t4").set(1, temperature=91)
    assert with_nvml(NvmlOptions(), lambda nvml: run.examine_session(nvml, remember=False)) == health()


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "lost"},
        {"kind": "lost", "code": 999},
        {"kind": "dropped"},
        {"kind": "fail", "call": "GetCurrPcieLinkWidth", "code": 15},
    ],
    ids=str,
)
def test_a_lost_gpu_does_not_hide_the_others(node, health, fault):
    host = node("a100", "a100", "a100")
    host.fault(gpu=1, **fault)
    host.set(2, volatile_ecc_corrected=5000)
    result = health()
    assert result.found == [("lost", 1, "fail", "reboot"), ("ecc_single_bit", 2, "warn", "none")]
    assert result.reason("temperature", 1) == "the GPU is lost"
    assert health(gpus=[0])["status"] == "pass"


def test_a_gpu_that_may_not_be_opened_is_not_lost(node, health):
    node("t4", "t4").fault("lost", gpu=1, code=4)
    result = health()
    assert result.found == []
    assert "cannot be opened" in result.reason("lost", 1)


def test_a_call_that_answers_reset_required_fails(node, health):
    node("a100").fault("fail", call="Pcie", code=16)
    assert health().found == [("recovery", 0, "fail", "reset")]


def test_gpu_count(node, health):
    node("t4", "t4")
    assert health(expected_gpus=3, gpus=[2]).found == [("gpu_count", None, "fail", "reboot")]
    assert health(expected_gpus=1).found == [("gpu_count", None, "warn", "none")]
    with pytest.raises(Invalid, match="'2' matches no GPU"):
        health(gpus=[2])
    node()
    assert health().found == [("gpu_count", None, "fail", "reboot")]


def test_options_are_laid_over_the_stored_ones(node, health):
    node("t4").set(0, temperature=80)
    NODE.save({"expected_gpus": 2, "health": {"min_temperature_margin": 20}})
    assert [row[0] for row in health(expected_gpus="", gpus=None).found] == ["gpu_count", "temperature"]
    assert [row[0] for row in health(expected_gpus=1).found] == ["temperature"]
    NODE.save({"health": {"min_temperature_margin": "hot"}})
    with pytest.raises(Invalid, match=r"node.json is damaged: min_temperature_margin is 'hot'"):
        health()


def test_drift_from_the_stored_policy_warns_unless_a_job_holds_the_setting(node, health):
    host = node("a100", "a100")
    policy = {"persistence_mode": True, "power_limit": 300}
    POLICY.save({"policy": policy})
    apply(policy, NvmlOptions())
    assert health().found == []
    apply({"gpus": [1], "power_limit": 400}, NvmlOptions())
    result = health()
    assert result.found == [("drift", 1, "warn", "none")]
    assert "power_limit is 400, and should be 300" in result["findings"][0]["message"]
    assert health(gpus=[0]).found == health(skip_checks="drift").found == []
    hold("job", [host.column("uuid")[1]], ["power_limit"], "a job")
    assert health().found == []


def test_a_miss_of_the_boot_run_is_a_finding(node, health):
    host = node("a100")
    POLICY.save({"policy": {"persistence_mode": True, "power_limit": 300}})
    host.fault("fail", call="SetPowerManagementLimit")
    reapply(NvmlOptions())
    assert any("last unattended run missed" in row["message"] for row in health()["findings"])
    host.clear_faults()
    reapply(NvmlOptions())
    assert health().found == []


def test_a_wish_that_the_board_lacks_is_reported_once(node, health):
    node("t4")
    POLICY.save({"policy": {"mig": True}})
    reapply(NvmlOptions())
    assert health().found == [("drift", 0, "warn", "none")]


def test_a_layout_that_only_root_can_read_is_not_drift(node, health):
    host = node("a100")
    POLICY.save({"policy": {"mig": {"7g.80gb": 1}}})
    reapply(NvmlOptions())
    host.fault("not_root")
    result = health()
    assert result.found == []
    assert "needs root" in result.reason("drift", 0)


def test_options_as_a_survey_gives_them():
    options = parse_options({"skip_checks": "PCIe-Width, xid", "ignore_xids": 63, "expected_gpus": " 8", "gpus": None})
    assert options.skip_checks == {"pcie_width", "xid"}
    assert options[IGNORE_XIDS] == {63}
    assert options.expected_gpus == 8
    for blank in ("", None, {"grace_period": " "}):
        assert parse_options(blank).grace_period == 600


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ([8], "Allowed: a mapping"),
        ({"expected_gpu": 8}, "Did you mean expected_gpus"),
        ({"expected_gpus": -1}, "expected_gpus is -1. Allowed: a whole number from 0 to 1024"),
        ({"expected_gpus": True}, "whole number"),
        ({"max_pcie_replays": 1.5}, "whole number from 0 up"),
        ({"min_pcie_generation": 16}, "from 0 to 8"),
        ({"max_power_violation": 101}, "percentage"),
        ({"skip_checks": ["nvlinks"]}, "Did you mean nvlink"),
        ({"skip_checks": "driver"}, "cannot be turned off"),
        ({"ignore_xids": ["x"]}, "An item of ignore_xids is 'x'"),
        ({"ignore_xids": [1] * 1001}, "limit is 1000"),
        ({"ignore_xids": [63], "fail_xids": "63"}, "XID 63 is in both"),
        ({"expected_driver": 595.8}, "quote it"),
        ({"min_infiniband_rate": "NDR"}, "Gb/s"),
        ({"fail_checks": "infinband"}, "Did you mean infiniband"),
        ({"gpus": ""}, "gpus is empty"),
    ],
)
def test_bad_options_name_their_cause(raw, message):
    with pytest.raises(Invalid, match=message):
        parse_options(raw)
