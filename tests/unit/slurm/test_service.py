"""Who is drained, resumed and rebooted, and who is left alone."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm import service
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.control import NodeState, parse_nodes
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.service import CONFIG_REASON, GRES_REASON
from support.slurm import FakeSlurm

LOWER = "gres/gpu count reported lower than configured (0 < 4)"
RESUME = "update NodeName=n1 State=RESUME"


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
        ("DOWN", "new fan", False),
    ],
)
def test_a_drain_replaces_nobodys_reason(state, reason, drains):
    slurm = slurm_with(state, reason)
    service.drain(slurm, "n1", CONFIG_REASON, check=False)
    assert slurm.orders == [f"update NodeName=n1 State=DRAIN Reason={CONFIG_REASON}"] * drains


def test_without_consent_a_job_that_slips_in_ends_the_drain():
    slurm = slurm_with("IDLE")
    slurm.job_lists = [[], ["7"]]
    assert service.drain_if_idle(slurm, "n1", GRES_REASON) == (False, ["7"])
    assert slurm.orders[-1] == "update NodeName=n1 State=UNDRAIN"


def test_the_wait_ends_with_the_jobs_and_notices_a_resume():
    slurm = slurm_with("MIXED+DRAIN", CONFIG_REASON)
    slurm.job_lists = [["7"], []]
    assert service.await_idle(slurm, "n1", 600) == []
    with pytest.raises(GpuFleetError, match="Someone resumed n1"):
        service.await_idle(slurm_with("IDLE"), "n1", 0)


@pytest.mark.parametrize(
    ("state", "reason", "resumes"),
    [("IDLE+DRAIN", CONFIG_REASON, True), ("IDLE+DRAIN", "new fan", False), ("DOWN", CONFIG_REASON, False)],
)
def test_only_our_own_drain_is_resumed(state, reason, resumes):
    slurm = slurm_with(state, reason)
    result = service.resume(slurm, "n1", CONFIG_REASON, 0, check=False)
    assert (slurm.orders, "warnings" in result) == ([RESUME] * resumes, not resumes)


def test_a_node_that_is_not_back_stays_drained():
    slurm = slurm_with("IDLE+DRAIN+NOT_RESPONDING", CONFIG_REASON)
    with pytest.raises(GpuFleetError, match="stays drained"):
        service.resume(slurm, "n1", CONFIG_REASON, 0, check=False)
    assert not slurm.orders


@pytest.mark.parametrize(
    ("state", "reason", "orders"),
    [
        ("MIXED", "", [f"reboot ASAP nextstate=RESUME reason={CONFIG_REASON} n1"]),
        ("IDLE+DRAIN", "new fan", ["reboot n1"]),
        ("MIXED+DRAIN+REBOOT_REQUESTED", CONFIG_REASON, []),
    ],
)
def test_a_reboot_by_slurm_does_not_end_anothers_drain(state, reason, orders):
    slurm = slurm_with(state, reason)
    service.reboot_asap(slurm, "n1", check=False)
    assert slurm.orders == orders


def test_a_reboot_by_slurm_is_for_ecc_alone_and_needs_a_program():
    changes = [{"setting": "ecc", "disruptive": True}, {"setting": "power_limit", "disruptive": False}]
    assert service.only_needs_reboot(changes)
    assert not service.only_needs_reboot([*changes, {"setting": "mig", "disruptive": True}])
    with pytest.raises(GpuFleetError, match="RebootProgram"):
        service.check_reboot(FakeSlurm())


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
    assert service.await_registration(slurm, {"n1": "gpu:4,shard:8"}, {"n1": "old"}, 0)[1].get("n1") == problem


@pytest.mark.parametrize(
    ("now", "before", "finished", "orders"),
    [
        (LOWER, None, True, [RESUME]),
        (LOWER, GRES_REASON, True, [RESUME]),
        (GRES_REASON, GRES_REASON, False, []),
        (CONFIG_REASON, CONFIG_REASON, True, []),
        (LOWER, "new fan", True, ["update NodeName=n1 State=DRAIN Reason=new fan"]),
        (LOWER, LOWER, True, []),
        ("Prolog error", None, True, []),
    ],
)
def test_a_reload_leaves_no_drain_of_its_own_and_ends_no_other(now, before, finished, orders):
    slurm = slurm_with("IDLE+DRAIN", now)
    service.settle(slurm, slurm.states, {"n1": before}, ["n1"] * finished)
    assert slurm.orders == orders
