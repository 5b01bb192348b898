"""What an owner wants of the flow, and the parts that every owner builds it from."""

from __future__ import annotations

import os
from typing import Any, Callable, Mapping, NamedTuple

from ...module_utils._base.maintenance_record import Record
from ...module_utils._maintenance import claims, steps
from ...module_utils._maintenance.node import Settings
from ...module_utils._maintenance.steps import Outcome, Run
from .options import Options


class Work(NamedTuple):
    """`task_files` has a file for each step that is one."""

    run: Run
    settings: Settings
    task_files: Mapping[str, str | None]
    reboots: bool = False
    # The owner's own steps, as check mode tells them.
    story: str = "make the change"
    # What the caller gets beside the host's result.
    told: Mapping[str, Any] = {}
    # The steps that the controller does, without a task.
    controller_steps: Mapping[str, Callable[[Record], Outcome]] = {}


def new_run(options: Options, owner: str, reason: str, todo: tuple[str, ...] = ()) -> Run:
    return Run(
        id=claims.run_id(os.getppid()),  # Each task has a process of its own, whose parent is ansible-playbook.
        owner=owner,
        reason=reason,
        scheduler=options.drains_with if todo else options.scheduler,
        steps=todo,
        consent=options.may_disrupt,
        may_drain=options.may_drain,
        release=options.released,
        site_tasks=bool(options.before or options.after),
    )


def emptying(options: Options) -> tuple[str, ...]:
    return (steps.DRAIN, steps.WAIT, *([steps.BEFORE] if options.before else []), steps.PAUSE_CLIENTS)


def site_files(options: Options) -> dict[str, str | None]:
    return {steps.BEFORE: options.before, steps.AFTER: options.after}
