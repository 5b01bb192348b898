"""Who is drained, resumed and rebooted, and who is left alone."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.maintenance_record import CONFIG_REASON, GRES_REASON
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm import node_state
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.client import NodeState, parse_nodes
from support.slurm import FakeSlurm

LOWER = "gres/gpu count reported lower than configured (0 < 4)"
RESUME = "update NodeName=n1 State=RESUME Reason=none"


def slurm_with(state, reason="", gres="gpu:4", started="new"):
    slurm = FakeSlurm()
    slurm.states["n1"] = NodeState(state, gres, reason, started)
    return slurm


def test_a_reason_cannot_mimic_a_field():
    text = (
        "NodeName=n1 Arch=x\n   Gres=gpu:4(S:0)\n   State=IDLE+DRAIN Weight=1\n   Reason=State=UP Gres=x [root@2026]\n"
    )
    assert parse_nodes(text) == {"n1": NodeState("IDLE+DRAIN", "gpu:4(S:0)", "State=UP Gres=x", "")}


@pytest.mark.parametrize(
    ("state", "reason", "drains"),
    [
        ("MIXED", "", True),
        ("IDLE", CONFIG_REASON, True),
        ("DOWN+NOT_RESPONDING", "Not responding", True),
        ("IDLE+DRAIN", GRES_REASON, True),
        ("IDLE+DRAIN", CONFIG_REASON, False),
        ("IDLE+DRAIN", "new fan", False),
        ("DOWN+DRAIN", "new fan", False),
        ("DOWN", CONFIG_REASON, False),
    ],
)
def test_a_drain_replaces_nobodys_reason(state, reason, drains):
    slurm = slurm_with(state, reason)
    node_state.drain(slurm, "n1", CONFIG_REASON)
    assert slurm.orders == [f"update NodeName=n1 State=DRAIN Reason={CONFIG_REASON}"] * drains


def test_a_node_that_an_admin_set_down_is_drained_under_their_reason_so_that_a_reboot_cannot_return_it():
    slurm = slurm_with("DOWN", "new fan")
    node_state.drain(slurm, "n1", CONFIG_REASON)
    assert slurm.orders == ["update NodeName=n1 State=DRAIN Reason=new fan"]


def test_the_wait_ends_with_the_jobs_and_notices_a_resume():
    slurm = slurm_with("MIXED+DRAIN", CONFIG_REASON)
    slurm.job_lists = [["7"], []]
    assert node_state.await_idle(slurm, "n1", 600) == []
    with pytest.raises(GpuFleetError, match="Someone resumed n1"):
        node_state.await_idle(slurm_with("IDLE"), "n1", 0)


def test_a_reboot_by_slurm_ends_no_drain_and_is_asked_for_once():
    slurm = slurm_with("MIXED+DRAIN", CONFIG_REASON)
    node_state.queue_reboot(slurm, "n1")
    assert slurm.orders == ["reboot n1"]
    slurm = slurm_with("MIXED+DRAIN+REBOOT_REQUESTED", CONFIG_REASON)
    node_state.queue_reboot(slurm, "n1")
    assert slurm.orders == []


@pytest.mark.parametrize(
    ("slurm", "problem"),
    [
        (slurm_with("IDLE", gres="gpu:4(S:0-1),shard:x:8,nic:1"), None),
        (slurm_with("IDLE", started="old"), "its slurmd did not register anew"),
        (slurm_with("IDLE+DRAIN+INVALID_REG", LOWER), f"Slurm refused it: {LOWER}"),
        (slurm_with("IDLE"), "it registered with Gres=gpu:4, not gpu:4,shard:8"),
        (FakeSlurm(), "Slurm's controller does not know it"),
    ],
)
def test_registration_must_be_new_valid_and_as_planned(slurm, problem):
    assert node_state.await_registration(slurm, {"n1": "gpu:4,shard:8"}, {"n1": "old"}, 0)[1].get("n1") == problem


@pytest.mark.parametrize(
    ("now", "before", "finished", "orders"),
    [
        (LOWER, None, True, [RESUME]),
        (LOWER, GRES_REASON, True, [f"update NodeName=n1 State=DRAIN Reason={GRES_REASON}"]),
        (GRES_REASON, GRES_REASON, False, []),
        (CONFIG_REASON, CONFIG_REASON, True, []),
        (LOWER, "new fan", True, ["update NodeName=n1 State=DRAIN Reason=new fan"]),
        (LOWER, LOWER, True, []),
        ("Prolog error", None, True, []),
    ],
)
def test_a_reload_leaves_no_drain_of_its_own_and_ends_no_other(now, before, finished, orders):
    slurm = slurm_with("IDLE+DRAIN", now)
    node_state.settle(slurm, slurm.states, {"n1": before}, ["n1"] * finished)
    assert slurm.orders == orders
