"""Takes a node through its steps, as far as it can go without its caller."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from .._base import maintenance_record as records
from .._base.durations import timestamp
from .._base.errors import GpuFleetError, Invalid, Unsupported, mark_unchanged_on_error
from .._base.maintenance_record import DEVICES, REBOOTING, Record
from .._base.paths import boot_id
from .._base.store import Document
from .._nvml.session import DriverError
from .._slurm import node_state
from .._slurm.client import NodeState, slurmd_runs
from . import claims, steps, verify
from .node import Node
from .scheduler import NONE, SLURM
from .steps import Outcome, Run, Seen

FINISHED_WORK = Document("maintained.json", True, work=dict)
# What the boot needs to finish after a reboot by Slurm.
AFTER_BOOT = Document("after_boot.json", True, settings=dict)


class Position(NamedTuple):
    """`step` is for the caller to do, or it is where the run ended. `record` is what stands after that."""

    step: str
    record: Record | None
    ended: bool
    failure: str = ""


def look(run: Run, node: Node, ended_run: str = "") -> tuple[Run, Position]:
    """How the run would begin. It only reads, and raises for what would stop the work after the drain.

    `ended_run` is a run that the caller knows to have ended.
    """
    with mark_unchanged_on_error():
        record = records.load()
        if run.work_id and run.work_id in _finished_work() and not (record and record.work_id == run.work_id):
            run = run._replace(steps=())
        if record and not record.scheduler and run.scheduler == NONE and _slurm_has_our_drain(node):
            run = run._replace(scheduler=SLURM)
        if run.steps and not (record and run.release):
            _prepare(run, node)
        if record and steps.AWAIT_REBOOT in record.todo and record.boot_id == boot_id() and not run.release:
            node.reboot_cancelled = not node.slurm().awaits_reboot()
        step = steps.next_step(record, run, _seen(record, node, ended_run))
        return run, Position(step, record, ended=step not in (steps.OPEN, steps.TAKE_UP, steps.RELEASE))


def _finished_work() -> dict[str, str]:
    return (FINISHED_WORK.load() or {"work": {}})["work"]


def _slurm_has_our_drain(node: Node) -> bool:
    """The record of release 1.0.0 names no scheduler, and that run's variables may be gone."""
    try:
        slurm = node.slurm()
    except Invalid:
        return False  # The host is no node of a Slurm cluster.
    return slurm.has_our_drain()


def _prepare(run: Run, node: Node) -> None:
    node.check_stored()
    if run.scheduler == SLURM and DEVICES in run.stale:
        node.check_mig()
    if steps.QUEUE_REBOOT in run.steps:
        node.warnings += node.slurm().check_reboot(resumes_at_boot=node.resumes_at_boot())
    _find_jobs(run, node)


def _find_jobs(run: Run, node: Node) -> None:
    if run.scheduler == SLURM or node.settings.is_slurm_node:
        try:
            node.jobs = node.slurm().jobs()
        except GpuFleetError:
            # A policy may come before Slurm is set up. The GPUs then tell whether the node is idle.
            if run.scheduler == SLURM or slurmd_runs():
                raise
    if run.scheduler == NONE and not node.jobs:
        with contextlib.suppress(DriverError):  # Without a driver, no job has a GPU.
            node.jobs = verify.gpu_processes(node.nvml_options)


def _seen(record: Record | None, node: Node, ended_run: str) -> Seen:
    ended = record is not None and (record.run == ended_run or claims.has_ended(record.run))
    return Seen(time.time(), boot_id(), node.settings.only_idle and bool(node.jobs), ended, node.reboot_cancelled)


def begin(run: Run, node: Node, foreseen: str, ended_run: str = "") -> Position:
    """Writes the record or takes it over, as `look` has foreseen, unless another run came between."""
    gpu_count = _gpu_count(node) if foreseen == steps.OPEN else None
    in_slurm = _slurm_state(run, node) if run.steps and foreseen != steps.RELEASE else None
    with records.lock():
        record = records.load()
        seen = _seen(record, node, ended_run)
        step = steps.next_step(record, run, seen)
        if step != foreseen:
            return Position(steps.OTHER_RUN, record, ended=True)
        record = steps.begin(step, record, run, seen)
        record = _noting(in_slurm, record._replace(gpu_count=gpu_count or record.gpu_count))
        records.save(record)
    if steps.QUEUE_REBOOT in record.todo:
        AFTER_BOOT.save({"settings": node.settings.to_json()})
    return Position(step, record, ended=False)


def _gpu_count(node: Node) -> int | None:
    try:
        return verify.gpu_count(node.nvml_options)
    except (DriverError, Unsupported):
        return None  # The work may be what brings the driver.


def _slurm_state(run: Run, node: Node) -> NodeState | None:
    return node.slurm().state() if run.scheduler == SLURM else None


def _noting(state: NodeState | None, record: Record) -> Record:
    """What the return has to know of Slurm's node as it was before the work."""
    if state is None:
        return record
    reason = node_state.reason_of(state)
    if not node_state.is_mismatch(reason):  # That hides whose drain it was.
        record = record._replace(other_reason="" if node_state.is_ours(reason, record.takes_over) else reason or "")
    return record if record.boot_id else record._replace(slurmd_started=state.started)


def join(run: Run, node: Node) -> Record:
    """Gives the open record the scheduler that a task inside its work has named. Slurm's node is drained with that."""
    in_slurm = _slurm_state(run, node)
    with records.lock():
        record = records.load()
        if record is None:
            raise GpuFleetError("Another run has returned this node to service in the middle of the work.")
        if record.scheduler != NONE:
            return record
        record = _noting(in_slurm, record._replace(scheduler=run.scheduler))
        records.save(record)
    if run.scheduler == SLURM:
        node.slurm(record).drain(record.reason)
    return record


def confirm(run: Run, node: Node) -> None:
    """Raises unless the node is still this run's, and empty. It may have waited an hour for the rest of its batch."""
    with records.lock():
        record = records.load()
        if record is None or record.run != run.id:
            raise GpuFleetError("Another run has taken this node over.")
        records.save(steps.claim(record, run, time.time()))
    if record.scheduler == SLURM and node.slurm(record).wait(0):
        raise GpuFleetError("It has jobs again, so someone must have resumed it for a while.")
    if record.scheduler == NONE and node.settings.only_idle and record.phase == REBOOTING:
        _find_jobs(run, node)
        if node.jobs:
            raise GpuFleetError("A job has started since the node was idle, so it is not rebooted.")


def go_on(run: Run, node: Node, outcome: Outcome | None = None) -> Position:
    """`outcome` is that of the step which the caller was given."""
    run = run._replace(begun=True)
    while True:
        position = _move(run, outcome)
        if position.ended or position.record is None or not node.can_do(position.step, position.record):
            return position
        outcome = node.do(position.step, position.record)
        if position.step == steps.WAIT and node.jobs and not outcome.failure:
            return position  # The caller counts the time.


def _move(run: Run, outcome: Outcome | None) -> Position:
    """Enters the step that has ended and the one that begins, unless another run has taken the node over."""
    with records.lock():
        record = records.load()
        if outcome and record and record.run == run.id:
            before, record = record, steps.finish(outcome, record)
            if record is None:
                _close(before, outcome)
            if record is None or not record.run:
                records.save(record)
                return Position(outcome.step, record, ended=True, failure=outcome.failure)
        seen = Seen(time.time(), boot_id())
        step = steps.next_step(record, run, seen)
        if record is None or step == steps.OTHER_RUN:
            return Position(step, record, ended=True)
        record = steps.start(step, record, run, seen)
        records.save(record)
        return Position(step, record, ended=not record.run)


def _close(record: Record, outcome: Outcome) -> None:
    if outcome.step == steps.RESUME and record.work_id and record.work_id != steps.UNNAMED_WORK:
        FINISHED_WORK.save({"work": {**_finished_work(), record.work_id: timestamp(time.time())}})
    AFTER_BOOT.save(None)
