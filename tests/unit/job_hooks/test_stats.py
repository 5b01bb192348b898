import json
import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.observations import note_reset
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks import stats
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import job_records, open_jobs
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.times import ALWAYS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import options
from support.health import load_driver, log, xid

IDLE_WATTS = 60


@pytest.fixture
def node(make_host, slurm, monkeypatch):
    def make(*boards, persistent=True, gres=None, driver="580"):
        host = make_host(*boards or ["a100"] * 2, driver=driver).activate()
        host.reload()  # Its counters start now.
        apply({"persistence_mode": persistent}, NvmlOptions())
        log(host)
        slurm.offers(host, gres)
        slurm.turn_on(job_stats=options.parse("job_stats", {"timeout": 60}))
        slurm.job(gpus="1")
        for name, value in {"USER": "alice", "UID": "1001", "ACCOUNT": "physics"}.items():
            monkeypatch.setenv(f"SLURM_JOB_{name}", value)
        return host

    return make


def records(*keys):
    warnings = []
    found = job_records.load(open_jobs.directory(), ALWAYS, warnings)
    assert warnings == []
    return [tuple(record[key] for key in keys) for record in found] if keys else found


def test_a_record_has_the_rise_of_the_counters_of_the_jobs_own_gpu(node, slurm, hooks, monkeypatch):
    host = node()
    host.set(1, volatile_load_joules=5e6, volatile_thermal_violation_ns=7 * 10**9)
    log(host, xid(13))
    writes, began = host.writes(), time.monotonic()
    assert hooks.prolog() == 0
    assert records("state", "joules") == [("running", None)]
    host.set(1, volatile_load_joules=6e6, volatile_thermal_violation_ns=9 * 10**9, volatile_power_brake_ns=10**9)
    log(host, xid(31), xid(43, "PCI:0000:07:00"))
    monkeypatch.delenv("SLURM_JOB_ACCOUNT")  # As Slurm does.
    assert hooks.epilog() == 0

    (record,) = records()
    assert 1e6 < record["joules"] < 1e6 + IDLE_WATTS * (time.monotonic() - began)
    assert record["throttled_s"] == {"power_cap": 0, "sw_thermal": 2, "hw_thermal": 0, "power_brake": 1}
    assert records("job", "user", "account", "uuid", "state", "xids", "shared", "estimated") == [
        ("7", "alice", "physics", host.column("uuid")[1], "ended", [31], False, False)
    ]
    assert (slurm.calls, host.writes(), open_jobs.ids()) == ([], writes, [])


def reload_and_run_on(host):
    host.reload()
    apply({"persistence_mode": True}, NvmlOptions())
    host.set(1, volatile_load_joules=9e6)


@pytest.mark.parametrize(
    ("event", "note"),
    [
        (lambda host: host.set(1, volatile_load_joules=0), "the counter restarted"),
        (lambda host: (reload_and_run_on(host), load_driver(host, 0)), "the counter restarted"),
        (lambda host: (reload_and_run_on(host), note_reset()), "the counter restarted"),
        (lambda host: host.fault("lost", gpu=1), "the GPU did not answer"),
        (lambda host: host.fault("unloaded"), "the GPU did not answer"),
    ],
)
def test_a_counter_that_cannot_be_trusted_gives_null(node, slurm, hooks, event, note):
    host = node()
    host.set(1, volatile_load_joules=5e6)
    hooks.prolog()
    event(host)
    log(host, xid(79))
    assert hooks.epilog() <= 1
    assert records("joules", "throttled_s", "energy_note", "xids") == [(None, None, note, [79])]
    assert slurm.calls == []


def test_a_board_without_a_counter_gives_null(node, hooks):
    node("k80", "k80", driver="470")
    assert (hooks.prolog(), hooks.epilog()) == (0, 0)
    assert records("joules", "energy_note") == [(None, "the board has no energy counter")]


def test_without_persistence_a_figure_is_at_best_an_estimate(node, slurm, hooks):
    host = node(persistent=False)
    hooks.prolog()
    host.reload()
    hooks.epilog()
    slurm.job(8, gpus="1")
    hooks.prolog()
    host.set(1, volatile_load_joules=1e6)
    hooks.epilog()
    assert records("joules", "estimated") == [(None, False), (pytest.approx(1e6, rel=0.01), True)]


def test_a_requeued_job_has_a_record_for_each_attempt_also_without_an_epilog(node, slurm, hooks, monkeypatch):
    node()
    for attempt, has_epilog in enumerate((True, False, True)):
        monkeypatch.setenv("SLURM_JOB_RESTART_COUNT", str(attempt))
        slurm.job(gpus=str(attempt % 2))
        assert (hooks.prolog(), has_epilog and hooks.epilog()) == (0, 0)
    assert sorted(records("attempt", "index", "state")) == [(0, 0, "ended"), (1, 1, "no_epilog"), (2, 0, "ended")]


@pytest.mark.parametrize(("gres", "state"), [(None, "no_epilog"), ("gpu:2,shard:8", "running")])
def test_the_next_job_on_a_whole_gpu_ends_the_one_before(node, slurm, hooks, gres, state):
    node(gres=gres)
    for job, gpus in ((5, "0"), (6, "1"), (7, "1")):
        slurm.job(job, gpus=gpus)
        hooks.prolog()
    hooks.epilog()
    shared = bool(gres)
    assert sorted(records("job", "state", "shared")) == [
        ("5", "running", shared),
        ("6", state, shared),
        ("7", "ended", shared),
    ]


def test_a_job_from_before_a_reboot_gets_no_figure(node, hooks):
    node()
    hooks.prolog()
    document = open_jobs.document("7")
    document.save({**document.load(), "boot": "an earlier one"})
    assert records("state") == [("no_epilog",)]
    hooks.epilog()
    assert (records("state", "joules", "seconds"), open_jobs.ids()) == ([("no_epilog", None, None)], [])


def test_a_job_without_gpus_or_without_a_prolog_leaves_nothing(node, slurm, hooks):
    host = node()
    host.fault("unloaded")
    assert hooks.epilog() == 0
    slurm.job()
    assert (hooks.prolog(), hooks.epilog(), open_jobs.directory().exists()) == (0, 0, False)


@pytest.mark.parametrize("trouble", ["hang", "folder", "bug", "slurm.conf"])
def test_its_own_errors_neither_fail_a_hook_nor_drain(node, slurm, hooks, monkeypatch, capsys, trouble):
    host = node()
    if trouble == "hang":
        slurm.turn_on(job_stats=options.parse("job_stats", {"timeout": 1}))
        host.fault("hang", call="Init")
    elif trouble == "folder":
        open_jobs.directory().parent.mkdir(exist_ok=True)
        open_jobs.directory().touch()
    elif trouble == "bug":
        monkeypatch.setattr(stats, "_who", None)
    else:
        (slurm.folder / "slurm.conf").write_text("Include gone.conf\n")
    assert (hooks.prolog(), hooks.epilog() <= 1, slurm.calls) == (1, True, [])
    assert "[SLURM-JOBSTATS][ERR] job 7: " in capsys.readouterr().err


def test_an_open_job_of_a_newer_release_is_left_alone(node, hooks):
    node()
    hooks.prolog()
    path = open_jobs.document("7").path
    path.write_text(json.dumps({"version": 2}))
    assert (hooks.prolog(), hooks.epilog(), json.loads(path.read_text())) == (1, 1, {"version": 2})


def test_bad_options():
    with pytest.raises(Invalid, match="slurm_job_stats_max_age '2h' is not allowed"):
        options.parse("job_stats", {"max_age": "2h"})
