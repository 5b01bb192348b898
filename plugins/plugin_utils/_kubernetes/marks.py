"""The condition and the taint by which a repair tells the cluster of a fault. Each function reads a Node."""

from __future__ import annotations

import time
from typing import NamedTuple

from ...module_utils._base.durations import timestamp
from .cluster import labels_of
from .gpus import UPGRADE_STATE
from .trees import Tree, dig

CONDITION = "GPURepair"
TAINT = "gpufleet.nvidia/fault-v1"
# In any other state, the operator may have taken the driver away.
_NOT_UPGRADING = ("", "upgrade-done", "upgrade-required", "upgrade-failed")


class Standing(NamedTuple):
    """`fault` is what our condition or taint says, and `cordoned_by` names someone else."""

    fault: str = ""
    since: str = ""
    cordoned_by: str = ""
    upgrade: str = ""


def standing(node: Tree, cordoned_by: str) -> Standing:
    upgrade = labels_of(node).get(UPGRADE_STATE, "")
    condition = _condition(node)
    fault = condition.get("message") or (f"It has the taint {TAINT}." if is_tainted(node) else "")
    since = condition.get("lastTransitionTime", "")
    return Standing(fault, since, cordoned_by, "" if upgrade in _NOT_UPGRADING else upgrade)


def _condition(node: Tree) -> Tree:
    return next((one for one in dig(node, "status.conditions", []) if one["type"] == CONDITION), {})


def is_tainted(node: Tree) -> bool:
    return any(taint["key"] == TAINT for taint in dig(node, "spec.taints", []))


def taint_patch(node: Tree, tainted: bool) -> Tree:
    """A merge patch replaces the whole list."""
    others = [taint for taint in dig(node, "spec.taints", []) if taint["key"] != TAINT]
    return {"spec": {"taints": [*others, *([{"key": TAINT, "effect": "NoSchedule"}] if tainted else [])] or None}}


def condition_patch(node: Tree, reason: str, message: str) -> Tree | None:
    """A strategic merge patch of the status, or None for no change. Without a reason, the condition goes."""
    before, now = _condition(node), timestamp(time.time())
    if (before.get("reason", ""), before.get("message", "")) == (reason, message):
        return None
    wanted = {
        "status": "True",
        "reason": reason,
        "message": message,
        "lastHeartbeatTime": now,
        "lastTransitionTime": before.get("lastTransitionTime", now),
    }
    return {"status": {"conditions": [{"type": CONDITION, **(wanted if reason else {"$patch": "delete"})}]}}
