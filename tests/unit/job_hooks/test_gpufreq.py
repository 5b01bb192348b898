import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks import clock_request, settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import job_records, open_jobs
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy import holds
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply, drift
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import POLICY
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import options

LOCKS = "locked_gpu_clocks"
ORDINARY = {"oversubscribe": "OK", "tres": "gres/gpu:1|N/A|N/A|N/A"}


@pytest.fixture
def node(make_host, slurm):
    def make(*boards, driver="590", gres=None, clock_range="600-1500"):
        host = make_host(*boards or ["a100"] * 3, driver=driver).activate()
        slurm.offers(host, gres)
        slurm.turn_on(nvgpufreq=options.parse("nvgpufreq", {"clock_range": clock_range}))
        return host

    return make


@pytest.fixture
def job(slurm):
    return lambda number, gpus, comment=None: slurm.job(number, **ORDINARY, gpus=gpus, comment=comment)


def outcome(number):
    path = settings.lock_outcome_path(str(number))
    return json.loads(path.read_text()) if path.exists() else None


def store(policy):
    apply(policy, NvmlOptions())
    POLICY.save({"policy": policy})


@pytest.mark.parametrize(
    ("comment", "clocks"),
    [
        ("gpufreq=1200", (1200, 1200)),
        ("run 4; GPUFreq=900-1200MHz, second try", (900, 1200)),
        ("project=x,gpufreq=1200,tag=y", (1200, 1200)),
        ("one\r\ngpufreq=1200\r\n", (1200, 1200)),
        ("testing gpufreq today", None),
        ("nogpufreq=1200 --gpufreq=1200 x=gpufreq=1200", None),
    ],
)
def test_a_request_among_other_words(comment, clocks):
    assert clock_request.requested(comment) == clocks


@pytest.mark.parametrize(
    "value", ["", "high", "0", "-5", "1200.5", "1,200", "900,1200", "1200-900", "1200x", "1_200", "\u0661", "9" * 5000]
)
def test_a_malformed_clock_is_refused(value):
    with pytest.raises(Invalid, match="Allowed: whole MHz"):
        clock_request.requested(f"gpufreq={value}")


@pytest.mark.parametrize("comment", ["gpufreq = 1200", "gpufreq:1200", "gpufreq=900 gpufreq=1200"])
def test_a_near_miss_is_refused_and_not_passed_over(comment):
    with pytest.raises(Invalid, match="The comment has"):
        clock_request.requested(comment)


@pytest.mark.parametrize("raw", ["900-1410", "900 - 1410 MHz", "900,1410", [900, 1410], {"min": 900, "max": 1410}])
def test_the_sites_range(raw):
    assert options.parse("nvgpufreq", {"clock_range": raw})["clock_range"] == [900, 1410]


@pytest.mark.parametrize("raw", ["1410-900", True, [1, 2, 3], {"low": 1, "high": 2}])
def test_a_bad_range(raw):
    with pytest.raises(Invalid, match="slurm_nvgpufreq_clock_range is"):
        options.parse("nvgpufreq", {"clock_range": raw})


@pytest.mark.parametrize("driver", ["575", "590", "610"])
def test_two_jobs_lock_their_own_gpus_and_each_epilog_restores_its_own(node, job, slurm, hooks, driver):
    host = node(driver=driver)
    before = host.snapshot()
    job(7, "0", "gpufreq=1200")
    assert hooks.prolog() == 0
    job(8, "2", "gpufreq=900-1005")
    assert (hooks.prolog(), host.column(LOCKS)) == (0, [[1200, 1200], None, [900, 1005]])
    assert (outcome(8)["outcome"], outcome(8)["gpus"]) == ("locked", host.column("uuid")[2:])
    job(7, "0", "gpufreq=700")
    assert (hooks.epilog(), host.column(LOCKS), outcome(7)) == (0, [None, None, [900, 1005]], None)
    job(8, "2")
    assert (hooks.epilog(), host.snapshot(), holds.held(), slurm.drain_reasons) == (0, before, {}, [])


@pytest.mark.parametrize(
    ("setup", "gpus", "asked", "kind", "why"),
    [
        ({"clock_range": ""}, "0", "1200", "refused", "has not set slurm_nvgpufreq_clock_range"),
        ({}, "0", "500-1200", "refused", "Allowed here: 600-1500 MHz"),
        ({}, "0", "fast", "refused", "'gpufreq=fast'"),
        ({}, None, "1200", "refused", "has no GPU on this node"),
        ({}, "0,1", "1500", "refused", "1500 MHz is outside 210-1410"),
        ({"gres": "gpu:2,shard:8"}, "0", "1200", "refused", "set up for shards, MPS or MIG"),
        ({"gres": "gpu:2,mps:200"}, "0", "1200", "refused", "set up for shards, MPS or MIG"),
    ],
)
def test_a_bad_request_changes_nothing_and_the_job_can_read_why(node, job, slurm, hooks, setup, gpus, asked, kind, why):
    host = node("h100", "a100", **setup)
    job(7, gpus, f"gpufreq={asked}")
    assert (hooks.prolog(), outcome(7)["outcome"]) == (1, kind)
    assert why in outcome(7)["messages"][0]
    assert (hooks.epilog(), host.writes(), slurm.drain_reasons, outcome(7)) == (0, [], [], None)


def test_a_board_with_mig_is_refused(node, job, hooks):
    host = node("a100")
    apply({"mig": {"7g.80gb": 1}}, NvmlOptions())
    writes = host.writes()
    job(7, "0", "gpufreq=1200")
    assert (hooks.prolog(), outcome(7)["outcome"], host.writes()) == (1, "refused", writes)


def test_a_board_that_cannot_lock_says_so(node, job, hooks):
    host = node("k80", driver="470")
    job(7, "0", "gpufreq=700")
    assert (hooks.prolog(), outcome(7)["outcome"], host.writes()) == (1, "unsupported", [])


def test_a_write_that_fails_undoes_the_others(node, job, slurm, hooks):
    host = node()
    before = host.snapshot()
    host.fault("fail", 1, "GpuLockedClocks")
    job(7, "0,1", "gpufreq=1200")
    assert (hooks.prolog(), outcome(7)["outcome"], host.snapshot(), holds.held()) == (1, "failed", before, {})
    assert (hooks.epilog(), slurm.drain_reasons) == (0, [])


def test_the_policy_waits_for_the_job_and_its_newest_form_comes_back(node, job, hooks):
    host = node()
    store({"persistence_mode": True, LOCKS: 1410})
    job(7, "1", "gpufreq=1200")
    hooks.prolog()
    assert with_nvml(NvmlOptions(), drift)["changes"] == []
    store({"persistence_mode": True, LOCKS: 1305})
    assert host.column(LOCKS) == [[1305, 1305], [1200, 1200], [1305, 1305]]
    assert (hooks.epilog(), host.column(LOCKS)) == (0, [[1305, 1305]] * 3)


def test_a_lock_that_an_admin_set_by_hand_comes_back(node, job, hooks):
    host = node("a100")
    apply({"persistence_mode": True, LOCKS: 1305}, NvmlOptions())
    job(7, "0", "gpufreq=1200")
    assert (hooks.prolog(), hooks.epilog(), host.column(LOCKS)) == (0, 0, [[1305, 1305]])


def test_only_the_next_job_on_that_gpu_undoes_a_missed_epilog(node, job, hooks):
    host = node()
    before = host.snapshot()
    job(7, "0,1", "gpufreq=1200")
    hooks.prolog()
    job(8, "2")
    assert (hooks.prolog(), host.column(LOCKS)[0]) == (0, [1200, 1200])
    job(9, "1")
    assert (hooks.prolog(), host.snapshot(), settings.jobs_with_locks()) == (1, before, [])


def test_a_failed_restore_drains_and_keeps_jobs_off_that_gpu(node, job, slurm, hooks):
    host = node()
    before = host.snapshot()
    job(7, "0,1", "gpufreq=1200")
    hooks.prolog()
    host.fault("fail", 0, "ResetGpuLockedClocks")
    assert (hooks.epilog(), host.column(LOCKS)) == (1, [[1200, 1200], None, None])
    assert slurm.drain_reasons[0].startswith("nvgpufreq: cannot restore the clocks: GPU 0")
    job(8, "0")
    assert hooks.prolog() == 2
    host.clear_faults()
    assert (host.gpufleet("slurm-nvgpufreq", "restore").returncode, host.snapshot()) == (0, before)


def test_the_jobs_record_has_its_clock(node, job, slurm, hooks):
    node()
    features = {"nvgpufreq": {"clock_range": "600-1500"}, "job_stats": {"timeout": 60}}
    slurm.turn_on(**{name: options.parse(name, raw) for name, raw in features.items()})
    job(7, "1", "gpufreq=1200")
    assert (hooks.prolog(), hooks.epilog()) == (0, 0)
    (record,) = job_records.of_job(open_jobs.directory(), "7", [])
    assert (record["locked_mhz"], record["joules"] > 0, record["estimated"]) == ([1200, 1200], True, False)


@pytest.mark.parametrize("in_job", [False, True])
def test_the_epilog_undoes_slurms_own_reset_on_the_jobs_gpus_alone(node, job, slurm, hooks, in_job):
    host = node(driver="575")
    slurm.turn_on(health=options.parse("health", {"hooks": ["epilog"], "timeout": 50}))
    store({"persistence_mode": True, "application_clocks": "1593,1305", "overrides": [{"gpus": [1], LOCKS: 1200}]})
    resets = ("ResetApplicationsClocks", "ResetGpuLockedClocks")
    with_nvml(NvmlOptions(), lambda nvml: [gpu.call(call) for gpu in discover(nvml) for call in resets])
    job(7, "1")
    if in_job:
        slurm.run_in_job(host, 1)
    assert hooks.epilog() <= 1  # The health check warns of the other GPUs' drift.
    assert host.column(LOCKS) == [None, [1200, 1200], None]
    assert [clocks[1] for clocks in host.column("application_clocks")] == [1275, 1305, 1275]


@pytest.mark.parametrize("in_job", [False, True])
def test_on_a_node_with_two_types_the_job_and_its_record_say_that_gpus_may_lack(node, job, slurm, hooks, in_job):
    host = node("v100", "t4")
    slurm.offers(host, "gpu:x:1,gpu:y:1", "Name=gpu Type=x File=/dev/nvidia1\nName=gpu Type=y File=/dev/nvidia0\n")
    features = {"nvgpufreq": {"clock_range": "600-1500"}, "job_stats": {"timeout": 60}}
    slurm.turn_on(**{name: options.parse(name, raw) for name, raw in features.items()})
    job(7, "1", "gpufreq=1200")
    if in_job:
        slurm.run_in_job(host, 0, 1)
    assert (hooks.prolog(), len(outcome(7)["messages"])) == (0, 0 if in_job else 1)
    records = job_records.of_job(open_jobs.directory(), "7", [])
    assert [record["may_lack_gpus"] for record in records] == ([False, False] if in_job else [True])


def test_a_driver_that_ignores_application_clocks_still_gets_the_policys_lock_back(node, job, hooks):
    host = node("a100", driver="575")
    store({"persistence_mode": True, "on_unsupported": "skip", "application_clocks": "1593,1305", LOCKS: 1200})
    resets = ("ResetApplicationsClocks", "ResetGpuLockedClocks")
    with_nvml(NvmlOptions(), lambda nvml: [gpu.call(call) for gpu in discover(nvml) for call in resets])
    host.fault("ignore", call="SetApplicationsClocks")
    job(7, "0")
    assert hooks.epilog() == 0
    assert host.column(LOCKS) == [[1200, 1200]]
