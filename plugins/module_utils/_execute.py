"""Carries a plan out: all or nothing for a person, and as much as possible when nobody is there."""

from __future__ import annotations

import contextlib
from typing import Any

from ._errors import GpuFleetError, Unsupported
from ._plan import Plan, Step

_MOST_MESSAGES = 16


def summary(misses: list[dict[str, Any]]) -> str:
    more = len(misses) - _MOST_MESSAGES
    return " ".join(miss["message"] for miss in misses[:_MOST_MESSAGES]) + (f" And {more} more." if more > 0 else "")


def _write(step: Step) -> Step:
    """The step as it came out."""
    if not step.changes and step.setting.readable:
        return step
    step.setting.write(step.gpu, step.target)
    return step._replace(target=step.setting.verify(step.gpu, step.target))


def all_or_nothing(plan: Plan) -> list[Step]:
    done: list[Step] = []
    for step in plan.steps:
        try:
            done.append(_write(step))
        except Exception as caught:  # Even a bug of ours must not leave half a policy behind.
            error = caught if isinstance(caught, GpuFleetError) else GpuFleetError(f"internal error {caught!r}")
            plan.refuse(step.gpu, step.setting, error)
            # A write that failed or read back wrong may still have left its mark.
            marked = not _is_as_before(step)
            if marked and isinstance(error, Unsupported) and not plan.misses:
                plan.miss(step.gpu, step.setting, f"{step.setting.key} was left at a value that nobody asked for.")
            if plan.misses:
                raise undo(summary(plan.misses), [*done, step] if marked else done) from caught
    return done


def each_alone(plan: Plan) -> list[Step]:
    done = []
    for step in plan.steps:
        try:
            done.append(_write(step))
        except GpuFleetError as error:
            plan.refuse(step.gpu, step.setting, error)
    return done


def _is_as_before(step: Step) -> bool:
    with contextlib.suppress(GpuFleetError):
        return step.setting.read(step.gpu) == step.seen.value
    return False


def undo(cause: str, done: list[Step]) -> GpuFleetError:
    """Takes the steps back, and gives the error that says how far that went."""
    undone, stuck = [], []
    for step in reversed(done):
        if step.changes:
            try:
                step.setting.write(step.gpu, step.seen.value)
                step.setting.verify(step.gpu, step.seen.value)
                undone.append(step.entry())
            except GpuFleetError as error:
                stuck.append({**step.entry(), "reason": str(error)})
    text = cause
    if undone:
        text += " Undone: " + ", ".join(f"{row['setting']} on GPU {row['index']}" for row in undone) + "."
    if stuck:
        text += " Could not be undone: " + "; ".join(
            f"{row['setting']} on GPU {row['index']}, which was {row['before']} ({row['reason']})" for row in stuck
        )
    text += "." if stuck else " Nothing was changed."
    return GpuFleetError(text, changed=bool(stuck), undone=undone, not_undone=stuck)
