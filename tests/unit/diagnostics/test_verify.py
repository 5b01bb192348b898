"""The levels of gpufleet_verify, and the second run of what has failed."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.again import rerun_failed
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import verify
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from support.diagnostics import diagnose


def why_unfit(level, check=False):
    return verify.why_unfit(NvmlOptions(), level, {}, 0, check)


def test_a_level_finds_what_health_cannot(make_host):
    make_host("t4").activate().fault("bad_memory")
    assert why_unfit("health") == why_unfit("quick") == why_unfit("medium", check=True) == ""
    assert "Wrong words in its memory" in why_unfit("medium")


def test_a_test_that_did_not_run_is_no_pass(make_host):
    make_host("t4").activate().job(0)
    assert why_unfit("quick").startswith("diagnostics: The test software did not run on GPU 0: It has a job")


def test_an_unhealthy_gpu_is_not_loaded(make_host):
    host = make_host("t4", "t4").activate()
    host.fault("lost", gpu=1)
    host.fault("fail", call="cuInit", times=1)
    assert "lost" in why_unfit("quick")
    assert host.read().state["faults"][-1]["times"] == 1


def test_only_a_level_ends_an_earlier_failure_and_it_holds_the_floor_that_was_missed(make_host):
    host = make_host("h100").activate()
    host.set(0, pcie_speed=0.8)
    diagnose(tests="pcie", floors={"pcie": 48})
    assert "floor of 48.0" in why_unfit("quick")
    host.set(0, pcie_speed=1)
    assert "floor of 48.0" in why_unfit("health")
    assert why_unfit("quick") == ""


def test_only_what_failed_runs_again(make_host):
    host = make_host("t4", "t4").activate()
    assert rerun_failed(NvmlOptions()) is None
    host.fault("bad_memory", gpu=1)
    diagnose(tests="pcie,memory")
    host.clear_faults()
    again = rerun_failed(NvmlOptions())
    assert [(one["index"], one["test"], one["status"]) for one in again["results"]] == [(1, "memory", "pass")]
    assert rerun_failed(NvmlOptions()) is None


@pytest.mark.parametrize("fault", ["lost", "dropped"])
def test_a_failed_board_that_has_gone_does_not_pass(make_host, fault):
    host = make_host("t4", "t4").activate()
    host.fault("bad_memory", gpu=1)
    diagnose(gpus=1, tests="memory")
    host.fault(fault, gpu=1)
    assert rerun_failed(NvmlOptions())["status"] in ("fail", "not_run")
