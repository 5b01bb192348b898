"""What a node stores of how its GPUs should be."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from .._base.errors import FileError
from .._base.paths import run_dir, state_dir
from .._base.store import Document

if TYPE_CHECKING:
    from .types import PlanError

POLICY = Document("policy.json", True, policy=dict)
POWER_BUDGET = Document("power_budget.json", True, groups=dict, shares=dict)
NODE = Document("node.json", True)
PENDING_AFTER_REBOOT = Document("futile_reboot.json", True, pending=list)
CLOCK_LOCKS = Document("locked_clocks.json", False, gpus=dict)
APPLY_ERRORS = Document("misses.json", False, misses=list)


def anything_to_apply() -> bool:
    """Whether a policy, a cap, a budget, or what is left to undo of these, is stored."""
    power = [*state_dir().glob("power_*"), *run_dir().glob("spare.power_*.json")]
    return POLICY.path.exists() or bool(power)


def load_policy() -> dict[str, Any] | None:
    document = POLICY.load()
    return document["policy"] if document else None


def load_node() -> dict[str, Any]:
    """What the node_tool role stored for hooks and units."""
    return {"expected_gpus": None, "health": {}, "library_path": None, **(NODE.load() or {})}


def load_apply_errors() -> list[PlanError]:
    """What the last unattended run of this boot could not do."""
    document = APPLY_ERRORS.load()
    return document["misses"] if document else []


def stored_library_path() -> str | None:
    for stored in (POLICY, NODE):
        with contextlib.suppress(FileError):  # Whoever needs the rest of a damaged file reports it.
            path = (stored.load() or {}).get("library_path")
            if path:
                return str(path)
    return None
