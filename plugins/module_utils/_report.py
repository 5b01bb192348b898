"""The result of a run, as modules return it."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from ._errors import GpuFleetError
from ._plan import Plan, Step
from ._settings.mig import holders
from ._settings.table import MIG


def notation(value: Any) -> str:
    """A value as one would write it in YAML."""
    return json.dumps(value).replace('"', "")


def sentence(change: dict[str, Any]) -> str:
    return f"{change['setting']} on GPU {change['index']}: {notation(change['before'])} -> {notation(change['after'])}"


def report(plan: Plan, steps: list[Step], written: bool) -> dict[str, Any]:
    steps = sorted(steps, key=lambda step: step.gpu.index)
    changes = [step for step in steps if step.changes]
    pending = [step for step in steps if _awaits_reboot(step, written)]
    warnings = [*plan.warnings]
    for step in steps:
        if step.setting is MIG and step in pending:
            warnings.append(
                f"{step.gpu.label}: the MIG mode stays pending, and no instance is made, until the GPU is reset or the "
                f"node reboots. It is probably held by {holders(step.gpu)}."
            )
        elif step.setting is MIG and step.target.unplaced:
            warnings.append(f"{step.gpu.label}: the layout cannot be checked until MIG is on.")
    return {
        "changed": bool(changes),
        "changes": [step.entry() for step in changes],
        "unsupported": plan.unsupported,
        "lost": plan.lost,
        "held": plan.held,
        "reboot_required": bool(pending),
        "pending": [step.gpu.entry(setting=step.setting.name) for step in pending],
        "warnings": warnings,
        "diff": _diff(changes),
    }


def _awaits_reboot(step: Step, written: bool) -> bool:
    seen = step.seen
    if written and step.changes and step.setting.disrupts(step.target, seen):
        with contextlib.suppress(GpuFleetError):
            seen = step.setting.see(step.gpu)
    return step.setting.awaits_reboot(step.target, seen)


def _diff(changes: list[Step]) -> dict[str, str]:
    sides = {"before": "", "after": ""}
    for position, step in enumerate(changes):
        heading = "" if position and changes[position - 1].gpu is step.gpu else f"{step.gpu.label}\n"
        entry = step.entry()
        for side in sides:
            sides[side] += f"{heading}  {step.setting.name}: {notation(entry[side])}\n"
    return sides
