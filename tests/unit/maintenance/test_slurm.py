"""Slurm as the flow's scheduler, in the moments that a real controller cannot be held in."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record as records
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.maintenance_record import CONFIG_REASON, Record
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import slurm as scheduler
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm import local_node
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.client import NodeState
from support.slurm import FakeSlurm

DRAINED = NodeState("IDLE+DRAIN", "gpu:2", CONFIG_REASON, "noon")
MISMATCH = "gres/gpu count reported lower than configured (1 < 2)"
FAULT = "gpufleet health: xid: Xid 79"


class Controller(FakeSlurm):
    def update(self, names, **fields):
        state = {"DRAIN": "IDLE+DRAIN", "RESUME": "IDLE", None: self.states["n1"].state}[fields.get("State")]
        self.states["n1"] = self.states["n1"]._replace(state=state, reason=fields["Reason"])


@pytest.fixture
def slurm(make_host, tmp_path, monkeypatch):
    make_host("a100").activate()
    (tmp_path / "slurm.conf").write_text("NodeName=n1 Gres=gpu:2\n")
    controller = Controller(str(tmp_path / "slurm.conf"))
    controller.states["n1"] = DRAINED
    monkeypatch.setattr(local_node, "Slurm", lambda *_: controller)
    monkeypatch.setattr(scheduler.systemd, "is_running", lambda: False)
    return controller


def scheduler_for(slurm, only_idle=False, **record):
    options = scheduler.SlurmOptions(slurm.conf, node="n1", register_seconds=0, only_idle=only_idle)
    return scheduler.SlurmScheduler(options, Record(**record))


@pytest.mark.parametrize(
    ("reason", "found_at_first", "stays_for"),
    [
        (f"{CONFIG_REASON} : reboot timed out", "", None),
        ("gpufleet: quarantine: a lost GPU", "", None),
        (MISMATCH, "", None),
        (MISMATCH, "new fan", MISMATCH),
        ("new fan", "", "new fan"),
        (FAULT, "", FAULT),
    ],
)
def test_only_a_drain_of_ours_is_ended(slurm, reason, found_at_first, stays_for):
    slurm.states["n1"] = DRAINED._replace(reason=reason)
    assert scheduler_for(slurm, other_reason=found_at_first).resume() == stays_for
    assert slurm.states["n1"].out_of_service == bool(stays_for)


def test_a_fault_that_a_hook_finds_in_the_moment_of_the_resume_drains_the_node_again(slurm):
    records.save(Record(faults=(FAULT,)))
    assert scheduler_for(slurm).resume() == FAULT
    assert slurm.states["n1"].out_of_service


@pytest.mark.parametrize(("faults", "stays_out"), [((), False), ((FAULT,), True)])
def test_a_drain_that_may_not_wait_is_undone_unless_a_hook_found_a_fault(slurm, faults, stays_out):
    assert scheduler_for(slurm, only_idle=True, faults=faults).give_up() == stays_out
    assert slurm.states["n1"].out_of_service == stays_out


@pytest.mark.parametrize(
    ("state", "record", "problem"),
    [
        ({"state": "DOWN+DRAIN+NOT_RESPONDING"}, {}, "has not registered"),
        ({}, {"boot_id": "an earlier one", "slurmd_started": "noon"}, "since its reboot"),
        ({"state": "IDLE+DRAIN+INVALID_REG", "reason": MISMATCH}, {}, "refused the registration"),
        ({"gres": ""}, {}, "none of the 2"),
    ],
)
def test_a_node_whose_gpus_slurm_does_not_offer_is_not_verified(slurm, state, record, problem):
    scheduler_for(slurm).await_offer()
    slurm.states["n1"] = DRAINED._replace(**state)
    with pytest.raises(GpuFleetError, match=problem):
        scheduler_for(slurm, **record).await_offer()


def test_a_quarantine_leaves_an_admins_reason(slurm):
    slurm.states["n1"] = DRAINED._replace(reason="new fan")
    scheduler_for(slurm, failed="verify").quarantine("a lost GPU")
    assert slurm.states["n1"].reason == "new fan"
