"""A GPU that hangs costs the others nothing."""

import os
import signal
from unittest import mock

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.per_gpu import each_gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import Supervisor, with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.facts import gather
from support.engine import apply, changed, refusal, roll_out
from support.power import WRITE, cap, limits, persistent

TIMEOUT = 2
IMPATIENT = NvmlOptions(timeout=TIMEOUT)


@pytest.fixture
def host(make_host):
    return persistent(make_host(*["h100"] * 8).activate())


def facts(options=IMPATIENT):
    return with_nvml(options, lambda nvml: gather(nvml, discover(nvml)), isolate=True)["gpus"]


def test_one_worker_serves_all_gpus_while_none_hangs(host, monkeypatch):
    monkeypatch.setattr(f"{each_gpu.__module__}.PATIENCE", 60)
    assert len(set(each_gpu(Supervisor(NvmlOptions()), lambda gpu: os.getpid()))) == 1


def test_a_worker_that_crashes_on_one_gpu_does_not_cost_the_others(host):
    def job(gpu):
        if gpu.index == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return gpu.index

    first, crashed, *others = each_gpu(Supervisor(NvmlOptions()), job)
    assert [first, *others] == [0, 2, 3, 4, 5, 6, 7]
    assert "died with signal 9" in crashed.reason


def test_the_cap_reaches_every_healthy_gpu_and_tells_the_true_figure(host):
    host.fault("hang", gpu=0, call="nvmlDevice")
    host.fault("hang", gpu=2)
    host.fault("hang", gpu=7, call="nvmlDevice")
    result = cap(500, timeout=TIMEOUT)
    assert limits(host) == [700, 500, 700, 500, 500, 500, 500, 700]
    assert result["watts_shed"] == 1000
    assert [(row["index"], row["above_cap"]) for row in result["uncapped"]] == [(0, False), (2, False), (7, False)]
    assert f"GPU 2 does not answer: nvmlDevice{WRITE} hangs" in result["uncapped"][1]["reason"]


def test_a_driver_that_hangs_fails_the_cap_which_is_stored(host):
    host.fault("hang", call="nvmlInit")
    assert "The cap is stored" in str(refusal(cap, 500, timeout=TIMEOUT))
    host.clear_faults()
    reapply(NvmlOptions())
    assert limits(host) == [500] * 8


def test_the_boot_run_sets_every_healthy_gpu(host):
    roll_out({"persistence_mode": True, "power_limit": 600})
    cap(500)
    host.reboot()
    host.fault("hang", gpu=7, call="nvmlDevice")
    host.fault("hang", gpu=2, call=WRITE)
    done = host.gpufleet("apply", "--timeout", TIMEOUT)
    assert done.returncode == 2
    assert limits(host) == [500, 500, 700, 500, 500, 500, 500, 700]
    assert done.stdout.count("Changed power_limit") == 6
    assert done.stderr.count("it does not answer") == 2


def test_facts_describe_the_healthy_gpus_and_name_the_hung_one(host):
    host.fault("hang", gpu=1, call="GetVbiosVersion")
    gpus = facts()
    assert [gpu["settings"].get("power_limit") for gpu in gpus] == [700, None, *[700] * 6]
    assert gpus[1]["uuid"] == host.column("uuid")[1]
    assert "does not answer" in gpus[1]["error"]


def test_a_run_by_hand_that_hangs_halfway_is_undone_on_the_other_gpus(host):
    before = host.snapshot()
    host.fault("hang", gpu=2, call=WRITE)
    error = refusal(apply, timeout=TIMEOUT, gpus=[0, 1, 2, 3], mig={"7g.80gb": 1}, power_limit=500)
    assert [gpu for gpu in host.snapshot() if gpu not in before and gpu["uuid"] != before[2]["uuid"]] == []
    assert {(0, "power_limit"), (1, "power_limit")} <= set(changed({"changes": error.result["undone"]}))
    assert {row["index"] for row in error.result["not_undone"]} == {2}
    assert "Nothing was changed" not in str(error)


def test_a_gpu_is_not_tried_again_while_its_last_worker_is_stuck(host):
    roll_out({"power_limit": 600})
    host.fault("hang", gpu=1, call="GetVbiosVersion", times=2)
    with mock.patch("os.kill") as kill:  # A process that is stuck in the kernel outlives SIGKILL.
        facts()
    ((worker, _),) = [call.args for call in kill.call_args_list]
    try:
        apply(gpus=[0, 2], power_limit=500)
        written = len(host.writes())
        (miss,) = reapply(NvmlOptions())["errors"]
        assert f"process {worker} is still stuck" in miss["message"]
        assert {write["gpu"] for write in host.writes()[written:]} == {0, 2}
        assert "still stuck" in facts(NvmlOptions())[1]["error"]
    finally:
        os.kill(worker, signal.SIGKILL)
        os.waitpid(worker, 0)
    host.clear_faults()
    assert reapply(NvmlOptions())["errors"] == []
