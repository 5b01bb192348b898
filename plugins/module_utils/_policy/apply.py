"""The ways to run a policy. Each reads, plans for every GPU, and only then writes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, TypeVar

from .._base.errors import FileError, GpuFleetError, Hung, Invalid, mark_unchanged_on_error
from .._base.locks import writer_lock
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import Supervisor, WorkerDied
from .cdi import refresh_cdi_after
from .documents import APPLY_ERRORS, load_policy
from .execute import Finished, Started, all_or_nothing, apply_best_effort, summary, undo
from .parse import parse_policy
from .plan import Change, Plan, make_plan, node_error
from .result import report
from .snapshot import NodeSnapshot

if TYPE_CHECKING:
    from .types import Drift, Report

T = TypeVar("T")


def checked_plan(nvml: Nvml, raw: dict[str, Any], enforce_cap: bool = False, as_if_idle: bool = False) -> Plan:
    """The plan for a policy, if all of it suits every selected board."""
    snapshot = NodeSnapshot(nvml, as_if_idle)
    if snapshot.unreadable:
        raise snapshot.unreadable[0]
    plan = make_plan(parse_policy(raw), snapshot, enforce_cap)
    if plan.errors:
        raise GpuFleetError(summary(plan.errors), unsupported=plan.unsupported, lost=plan.lost)
    return plan


def execute(plan: Plan, check: bool) -> Report:
    return report(plan, plan.changes if check else all_or_nothing(plan), written=not check)


def with_undo(nvml_options: NvmlOptions, job: Callable[[Nvml], T]) -> T:
    """`with_nvml` for a job that calls `execute`.

    A GPU that hangs before the first write counts as lost. After it, what was done to the other GPUs is undone.
    """
    supervisor = Supervisor(nvml_options).avoid_stuck()
    try:
        return supervisor.run_isolated(job, may_repeat=lambda: not supervisor.notes)
    except (Hung, WorkerDied) as error:
        started = [note for note in supervisor.notes if isinstance(note, Started)]
        if not started:
            raise
        hangs = [f"GPU {index} does not answer: {gpu.reason}." for index, gpu in supervisor.hung.items()]
        cause = " ".join([*hangs, "Read dmesg for XIDs; the node probably needs a reboot."]) if hangs else error.message

        def take_back(nvml: Nvml) -> tuple[str, dict[str, Any]]:
            outcome = undo(cause, [note.change(nvml) for note in started])
            return outcome.message, outcome.result

        try:
            message, result = supervisor.run_isolated(take_back)
        except GpuFleetError as second:
            raise type(error)(f"{cause} Nothing could be undone: {second}", state_unknown=True) from second
        raise type(error)(message, state_unknown=True, **result) from error


def apply(raw: dict[str, Any], nvml_options: NvmlOptions, check: bool = False) -> Report:
    """Applies a policy whole, or not at all."""

    def job(nvml: Nvml) -> Report:
        plan = checked_plan(nvml, raw)
        warn_of_reverts(plan)
        return execute(plan, check)

    with mark_unchanged_on_error():
        parse_policy(raw)  # Bad input is the first thing to tell, before a missing driver or root.
        with writer_lock(check):
            report = with_undo(nvml_options, job)
    if not check:
        report["warnings"] += refresh_cdi_after(report["changes"])
    return report


def warn_of_reverts(plan: Plan) -> None:
    try:
        raw = load_policy()
        stored = make_plan(parse_policy(raw), plan.snapshot).changes if raw else []
    except (FileError, Invalid) as error:
        plan.warnings.append(f"The stored policy cannot be compared: {error}")
        return
    wanted = {(change.gpu, change.setting): change.setting.show(change.target) for change in stored}
    against = [
        f"{change.setting.key} on GPU {change.gpu.index}"
        for change in plan.changes
        if wanted.get((change.gpu, change.setting), change.setting.show(change.target))
        != change.setting.show(change.target)
    ]
    if against:
        plan.warnings.append(
            f"The stored policy says otherwise, so this will be reverted at the next boot or drift correction: "
            f"{', '.join(against)}. To keep it, change gpu_config_policy and run the gpu_config role."
        )


def _lenient_plan(nvml: Nvml, raw: dict[str, Any] | None) -> Plan:
    """All that can be planned. No damaged file costs what the others say."""
    policy, damage = parse_policy({"on_lost": "skip"}), []
    try:
        stored = load_policy() if raw is None else raw
        policy = parse_policy(stored) if stored else policy
    except (FileError, Invalid) as error:
        damage.append(f"The {'stored ' if raw is None else ''}policy cannot be used: {error}")
    plan = make_plan(policy, NodeSnapshot(nvml), enforce_cap=True)
    for gpu in plan.snapshot.gpus:
        if gpu.hung and not any(row["index"] == gpu.index for row in plan.errors):
            plan.add_error(gpu, None, f"it {gpu.error}.")
    plan.errors += [node_error(text) for text in (*map(str, plan.snapshot.unreadable), *damage)]
    return plan


def _lenient_report(plan: Plan, done: list[Change], written: bool, postponed: list[Change]) -> Drift:
    rows = [change.entry() for change in postponed]
    return {**report(plan, done, written), "errors": plan.errors, "denied": plan.denied, "postponed": rows}


def drift(nvml: Nvml, raw: dict[str, Any] | None = None) -> Drift:
    """How the GPUs differ from a policy (by default the stored one) and from cap and budget. It only reads."""
    plan = _lenient_plan(nvml, raw)
    return _lenient_report(plan, plan.changes, written=False, postponed=[])


def reapply(nvml_options: NvmlOptions, disruptive: bool = True) -> Drift:
    """The unattended run: each setting of the stored policy on each healthy GPU stands alone."""

    def job(nvml: Nvml) -> Drift:
        plan = _lenient_plan(nvml, None)
        postponed = [one for one in plan.changes if not disruptive and one.needed and one.entry()["disruptive"]]
        plan.changes = [change for change in plan.changes if change not in postponed]
        return _lenient_report(plan, apply_best_effort(plan), written=True, postponed=postponed)

    supervisor = Supervisor(nvml_options)
    with writer_lock():
        try:
            result = supervisor.avoid_stuck().run_isolated(job)
        except GpuFleetError as error:
            APPLY_ERRORS.save({"misses": [node_error(str(error))]})
            raise
        APPLY_ERRORS.save({"misses": result["errors"]} if result["errors"] else None)
    # A worker that hung may have made some of the changes.
    changes = sorted(
        (note.row for note in supervisor.notes if isinstance(note, Finished)), key=lambda row: row["index"]
    )
    return {**result, "changed": bool(changes), "changes": changes}
