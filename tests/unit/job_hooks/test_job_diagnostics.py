"""slurm_health_diagnostics: a load on the job's own GPUs, in the prolog and the epilog."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import ledger
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import NODE
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import options

LEVELS = {"prolog": "quick", "epilog": "medium"}


@pytest.fixture
def host(make_host, slurm):
    host = make_host("t4", "t4").activate()
    slurm.offers(host)
    slurm.turn_on(health=options.parse("health", {"diagnostics": LEVELS, "drain_on": "warn"}))
    slurm.job(gpus="1")
    return host


def recorded_tests():
    return {(board["index"], test) for board in ledger.load().boards.values() for test in board["tests"]}


def test_another_jobs_gpu_is_not_loaded_and_a_pass_leaves_no_trace(host, slurm, hooks, capsys):
    host.fault("bad_memory", gpu=0)
    assert (hooks.prolog(), hooks.epilog()) == (0, 0)
    assert (slurm.calls, host.writes(), capsys.readouterr().err, recorded_tests()) == ([], [], "", set())


def test_the_epilog_drains_for_a_fault_that_no_counter_shows_and_it_keeps_the_next_job_off(host, slurm, hooks):
    host.fault("bad_memory", gpu=1)
    assert (hooks.healthcheck(), hooks.prolog(), hooks.epilog()) == (0, 0, 1)
    (reason,) = slurm.drain_reasons
    assert reason.startswith("gpufleet health: memory: GPU 1")
    assert (1, "memory") in recorded_tests()
    assert hooks.prolog() == 2


def test_a_leftover_process_fails_only_the_prolog(host, slurm, hooks, capsys):
    host.job(1)
    assert (hooks.epilog(), slurm.calls) == (1, [])
    assert "did not run on GPU 1: It has a job" in capsys.readouterr().err
    assert hooks.prolog() == 2
    assert "A process is left on it" in slurm.drain_reasons[0]


def test_a_slow_link_drains_nothing_since_a_neighbour_may_share_it(host, slurm, hooks, capsys):
    NODE.save({"health": {"min_pcie_width": 8}})
    host.fault("slow_pcie", gpu=1)
    assert (hooks.epilog(), slurm.calls) == (1, [])
    assert "[WARN] job 7: pcie: GPU 1" in capsys.readouterr().err


def test_a_test_that_cannot_run_drains_nothing(host, slurm, hooks, capsys):
    host.fault("fail", call="cuInit", code=100)
    assert (hooks.prolog(), slurm.calls) == (1, [])
    assert "did not run on GPU 1" in capsys.readouterr().err


@pytest.mark.parametrize(("gres", "gpus"), [("gpu:2", None), ("gpu:2,mps:200", "1")])
def test_nothing_is_loaded_for_a_job_without_a_gpu_of_its_own(host, slurm, hooks, gres, gpus):
    slurm.offers(host, gres)
    slurm.job(gpus=gpus)
    host.fault("fail", call="cuInit", times=1)
    assert (hooks.prolog(), hooks.epilog()) == (0, 0)
    assert host.read().state["faults"][-1]["times"] == 1


def test_inside_the_jobs_cgroup_a_fault_drains_and_the_ledger_is_left_alone(host, slurm, hooks):
    slurm.run_in_job(host, 1)
    host.fault("bad_memory", gpu=1)
    assert hooks.epilog() == 1
    assert host.column("serial")[1] in slurm.drain_reasons[0]
    assert recorded_tests() == set()


@pytest.mark.parametrize("off", [None, "", {}, False, "off", {"prolog": False, "epilog": "off"}, {"epilog": None}])
def test_they_are_off_unless_a_level_is_named(off):
    assert options.parse("health", {"diagnostics": off}) == options.parse("health", {})
    assert "diagnostics" not in options.parse("health", {})


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"diagnostics": "quick"}, "Allowed: a mapping such as"),
        ({"diagnostics": {"periodic": "quick"}}, "unknown key 'periodic'"),
        ({"diagnostics": {"epilog": "long"}}, "Allowed: quick, medium, off"),
        ({"diagnostics": LEVELS, "hooks": "prolog"}, "slurm_health_hooks lacks epilog"),
    ],
)
def test_bad_levels_are_refused(raw, message):
    with pytest.raises(Invalid, match=message):
        options.parse("health", raw)
