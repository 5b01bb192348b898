"""The result of a run, as modules return it."""

from __future__ import annotations

import contextlib
import json
from typing import TYPE_CHECKING, Any

from .._nvml.session import NVML_ERRORS
from .plan import Change, Plan
from .settings.mig import holders
from .settings.table import MIG

if TYPE_CHECKING:
    from .types import ChangeRow, Report


def notation(value: Any) -> str:
    """A value as one would write it in YAML."""
    return json.dumps(value).replace('"', "")


def sentence(change: ChangeRow) -> str:
    return f"{change['setting']} on GPU {change['index']}: {notation(change['before'])} -> {notation(change['after'])}"


def report(plan: Plan, changes: list[Change], written: bool) -> Report:
    changes = sorted(changes, key=lambda change: change.gpu.index)
    needed = [change for change in changes if change.needed]
    pending = [change for change in changes if _awaits_reboot(change, written)]
    warnings = [*plan.warnings]
    for change in changes:
        if change.setting is MIG and change in pending:
            warnings.append(
                f"{change.gpu.label}: the MIG mode stays pending, and no instance is made, until the GPU is reset or "
                f"the node reboots. It is probably held by {holders(change.gpu)}."
            )
        elif change.setting is MIG and change.target.unplaced:
            warnings.append(f"{change.gpu.label}: the layout cannot be checked until MIG is on.")
    return {
        "changed": bool(needed),
        "changes": [change.entry() for change in needed],
        "unsupported": plan.unsupported,
        "lost": plan.lost,
        "held": plan.reserved_by_job,
        "reboot_required": bool(pending),
        "pending": [{"index": one.gpu.index, "uuid": one.gpu.uuid, "setting": one.setting.name} for one in pending],
        "warnings": warnings,
        "diff": _diff(needed),
    }


def _awaits_reboot(change: Change, written: bool) -> bool:
    reading = change.reading
    if written and change.needed and change.setting.disrupts(change.target, reading):
        with contextlib.suppress(*NVML_ERRORS):
            reading = change.setting.observe(change.gpu)
    return change.setting.awaits_reboot(change.target, reading)


def _diff(changes: list[Change]) -> dict[str, str]:
    sides = {"before": "", "after": ""}
    for position, change in enumerate(changes):
        heading = "" if position and changes[position - 1].gpu is change.gpu else f"{change.gpu.label}\n"
        for side, value in (("before", change.reading.pending), ("after", change.target)):
            sides[side] += f"{heading}  {change.setting.name}: {notation(change.setting.show(value))}\n"
    return sides
