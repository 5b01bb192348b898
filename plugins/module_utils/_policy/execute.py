"""Carries a plan out: all or nothing for a person, and as much as possible when nobody is there."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import FileError, GpuFleetError, Unsupported
from .._nvml.gpu import Gpu
from . import reset
from .ceiling import set_limit
from .plan import Change, Plan
from .settings.base import READ_ERRORS
from .settings.table import BY_KEY, MIG

if TYPE_CHECKING:
    from .._nvml.session import Nvml
    from .types import ChangeRow, PlanError

_MOST_MESSAGES = 16


class Started(NamedTuple):
    """A change as plain data. The worker's parent gets it before the write, so that it can undo it after a hang."""

    gpu: int
    key: str
    details: tuple[Any, ...]

    def change(self, nvml: Nvml) -> Change:
        return Change(Gpu(nvml, self.gpu), BY_KEY[self.key], *self.details)


class Finished(NamedTuple):
    row: ChangeRow


def summary(errors: list[PlanError]) -> str:
    more = len(errors) - _MOST_MESSAGES
    return " ".join(row["message"] for row in errors[:_MOST_MESSAGES]) + (f" And {more} more." if more > 0 else "")


def _write(plan: Plan, change: Change) -> Change:
    """The change as it came out."""
    gpu, setting = change.gpu, change.setting
    if change.needed or change.request != change.earlier_request:
        gpu.nvml.tell(Started(gpu.index, setting.key, change[2:]))
    if change.request:
        change = change._replace(target=set_limit(gpu, change.request, plan.warnings, earlier=change.earlier_request))
    elif change.needed or not setting.readable:
        change = change._replace(target=setting.set(gpu, change.target))
    if setting.key in plan.unrestored.get(gpu, ()):
        reset.forget(gpu, setting)
    if change.needed:
        gpu.nvml.tell(Finished(change.entry()))
    return change


def all_or_nothing(plan: Plan) -> list[Change]:
    done: list[Change] = []
    for change in plan.changes:
        try:
            done.append(_write(plan, change))
        except Exception as caught:  # Even a bug of ours must not leave half a policy behind.
            error = caught if isinstance(caught, GpuFleetError) else GpuFleetError(f"internal error {caught!r}")
            plan.add_failure(change.gpu, change.setting, error)
            # A write that failed or read back wrong may still have left its mark.
            marked = not _is_as_before(change)
            if marked and isinstance(error, Unsupported) and not plan.errors:
                text = f"{change.setting.key} was left at a value that nobody asked for."
                plan.add_error(change.gpu, change.setting, text)
            if plan.errors:
                failure = undo(summary(plan.errors), [*done, change] if marked else done)
                for gpu, values in plan.unrestored.items():
                    with contextlib.suppress(FileError):  # The run fails anyway, with the first cause.
                        reset.store(gpu, {**reset.unrestored(gpu), **values})
                raise failure from caught
    return done


def apply_best_effort(plan: Plan) -> list[Change]:
    done = []
    for change in plan.changes:
        try:
            done.append(_write(plan, change))
        except GpuFleetError as error:
            plan.add_failure(change.gpu, change.setting, error)
    return done


def _is_as_before(change: Change) -> bool:
    with contextlib.suppress(*READ_ERRORS):
        wiped = change.setting is MIG and reset.unrestored(change.gpu)
        return not wiped and change.setting.read(change.gpu) == change.reading.pending
    return False


def _take_back(change: Change) -> None:
    before = change.reading.pending
    if change.earlier_request:
        found = set_limit(change.gpu, change.earlier_request, [], at_most=before)
        if found != before:
            raise GpuFleetError(f"a power cap or budget holds it at {change.setting.show(found)}")
    elif change.needed:
        change.setting.set(change.gpu, before)


def undo(cause: str, done: list[Change]) -> GpuFleetError:
    """Takes the changes back, and gives the error that says how far that went."""
    undone, stuck = [], []
    for change in reversed(done):
        try:
            _take_back(change)
            if change.needed:
                undone.append(change.entry())
        except GpuFleetError as error:
            if change.needed:
                stuck.append({**change.entry(), "reason": str(error)})
    text = cause
    if undone:
        text += " Undone: " + ", ".join(f"{row['setting']} on GPU {row['index']}" for row in undone) + "."
    if stuck:
        text += " Could not be undone: " + "; ".join(
            f"{row['setting']} on GPU {row['index']}, which was {row['before']} ({row['reason']})" for row in stuck
        )
        text += "."
    return GpuFleetError(text, unchanged=not stuck, changed=bool(stuck), undone=undone, not_undone=stuck)
