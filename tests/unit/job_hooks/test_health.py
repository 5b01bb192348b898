import subprocess
import sys

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import ledger
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import NODE, POLICY
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import options
from support.health import log, xid


@pytest.fixture
def host(make_host, slurm):
    host = make_host("t4", "t4")
    host.activate()
    slurm.turn_on(health=options.parse("health", {}))
    slurm.job()
    return host


def test_a_healthy_node_never_calls_the_controller(host, slurm, hooks, capsys):
    assert (hooks.prolog(), hooks.epilog(), hooks.healthcheck()) == (0, 0, 0)
    assert (slurm.calls, host.writes(), capsys.readouterr().err) == ([], [], "")


@pytest.mark.parametrize(("hook", "status"), [("prolog", 2), ("epilog", 1), ("healthcheck", 1)])
def test_a_failure_drains_with_the_finding_as_its_reason(host, slurm, hooks, hook, status):
    host.fault("lost", gpu=1)
    assert getattr(hooks, hook)() == status
    (reason,) = slurm.drain_reasons
    assert reason.startswith("gpufleet health: lost: GPU 1")


def test_a_fault_goes_into_the_record_of_a_node_that_we_have_drained(host, slurm, hooks):
    maintenance_record.save(maintenance_record.Record(phase="deferred"))
    host.fault("lost", gpu=1)
    hooks.epilog()
    (fault,) = maintenance_record.load().faults
    assert fault.startswith("gpufleet health: lost: GPU 1")


def test_the_reason_names_the_xid_and_the_board_and_ends_with_the_count_of_the_others(host, slurm, hooks):
    hooks.healthcheck()
    host.fault("lost", gpu=1)
    host.set(0, volatile_ecc_uncorrected=1)
    log(host, xid(79))
    hooks.healthcheck()
    assert slurm.drain_reasons == [
        f"gpufleet health: xid: GPU 1 (serial {host.column('serial')[1]}, 0000:0f:00.0): "
        "XID 79 (the GPU has fallen off the bus), once since boot. (and 2 more)"
    ]


def test_the_warning_of_a_new_check_drains_only_when_the_site_asks(host, slurm, hooks):
    slurm.turn_on(health=options.parse("health", {"drain_on": "warn"}))
    NODE.save({"health": {"expected_model": "H100"}})
    assert hooks.prolog() == 1
    assert slurm.calls == []
    NODE.save({"health": {"expected_model": "H100", "fail_checks": ["expected"]}})
    assert hooks.prolog() == 2
    assert slurm.drain_reasons[0].startswith("gpufleet health: expected: GPU 0")


def test_the_inventorys_expected_count_holds(host, slurm, hooks):
    NODE.save({"expected_gpus": 4})
    hooks.healthcheck()
    assert slurm.drain_reasons == ["gpufleet health: gpu_count: The driver finds 2 of the 4 expected GPUs."]


@pytest.mark.parametrize(("drain_on", "status"), [("fail", 1), ("warn", 2)])
def test_a_warning_drains_only_by_choice(host, slurm, hooks, drain_on, status):
    NODE.save({"expected_gpus": 1})
    slurm.turn_on(health=options.parse("health", {"drain_on": drain_on}))
    assert (hooks.prolog(), bool(slurm.calls)) == (status, drain_on == "warn")


def test_a_hung_driver_is_a_failure_and_does_not_hold_up_the_prolog(host, slurm, hooks):
    slurm.turn_on(health=options.parse("health", {"timeout": 1}))
    host.fault("hang", call="Init")
    assert hooks.prolog() == 2
    assert "did not answer within 1 s" in slurm.drain_reasons[0]


@pytest.mark.parametrize(("state", "drains"), [("IDLE+DRAIN", 0), ("DOWN", 1)])
def test_an_admins_reason_stays(host, slurm, hooks, state, drains):
    slurm.node(state, "new fans")
    host.fault("lost", gpu=0)
    assert (hooks.prolog(), len(slurm.drain_reasons)) == (2, drains)


def test_the_epilog_fails_where_it_cannot_drain(host, slurm, hooks):
    host.fault("lost", gpu=0)
    slurm.go_down()
    assert hooks.epilog() == 2


def test_a_bad_stored_option_does_not_drain_the_cluster(host, slurm, hooks, capsys):
    NODE.save({"health": {"max_temprature": 1}})
    assert (hooks.prolog(), slurm.calls) == (1, [])
    assert "[SLURM-GPUHEALTH][ERR] job 7: The GPUs were not checked" in capsys.readouterr().err


def test_only_the_chosen_hooks_check(host, slurm, hooks):
    slurm.turn_on(health=options.parse("health", {"hooks": "Epilog, periodic"}))
    host.fault("lost", gpu=0)
    assert (hooks.prolog(), hooks.epilog()) == (0, 1)


def test_a_sick_node_lends_no_clocks(host, slurm, hooks):
    slurm.turn_on(health=options.parse("health", {}), nvgpufreq=options.parse("nvgpufreq", {}))
    host.fault("lost", gpu=0)
    assert (hooks.prolog(), host.writes()) == (2, [])


def test_the_periodic_check_keeps_out_of_a_change(host, slurm, hooks):
    host.fault("lost", gpu=0)
    host.run_dir.mkdir(exist_ok=True)
    code = "import fcntl, sys; f = open(sys.argv[1], 'w'); fcntl.lockf(f, fcntl.LOCK_EX); print(flush=True); input()"
    writer = host.start(
        sys.executable, "-c", code, host.run_dir / "lock", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    writer.stdout.readline()
    assert (hooks.healthcheck(), slurm.calls) == (0, [])


@pytest.mark.parametrize("own", [(), (1,)])
def test_inside_a_jobs_cgroup_the_other_gpus_are_not_missing(host, slurm, hooks, own):
    slurm.turn_on(health=options.parse("health", {"drain_on": "warn"}))
    NODE.save({"expected_gpus": 2})
    hooks.healthcheck()
    boards = ledger.load().document()
    POLICY.save({"policy": {"overrides": [{"gpus": [0], "power_limit": 60}]}})
    slurm.run_in_job(host, *own)
    assert (hooks.prolog(), hooks.epilog(), slurm.calls, ledger.load().document()) == (0, 0, [], boards)


@pytest.mark.parametrize("fault", ["dropped", "fenced"])
def test_inside_a_jobs_cgroup_a_fault_of_its_own_gpu_still_drains(host, slurm, hooks, fault):
    slurm.run_in_job(host, 1)
    host.fault(fault, gpu=1)
    assert (hooks.prolog(), len(slurm.drain_reasons)) == (2, 1)


def test_inside_a_jobs_cgroup_a_gpu_is_named_by_its_index_outside(host, slurm, hooks, capsys):
    slurm.run_in_job(host, 1)
    log(host, xid(79, f"PCI:{host.column('bus_id')[1][4:-2]}"))
    assert hooks.epilog() == 1
    assert slurm.drain_reasons[0].startswith("gpufleet health: xid: GPU 1 (")
    assert "GPU 0" not in capsys.readouterr().err
