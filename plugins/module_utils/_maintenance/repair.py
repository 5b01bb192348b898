"""A repair's steps on the node. ASSESS looks, and names the steps that come before its next look."""

from __future__ import annotations

import contextlib
import time
from typing import TYPE_CHECKING, Callable, Iterator, Sequence, TypedDict

from .._base import maintenance_record as records
from .._base.durations import timestamp
from .._base.errors import Busy, GpuFleetError
from .._base.locks import writer_lock
from .._base.maintenance_record import DEVICES, Record
from .._base.process import ProgramError
from .._base.values import listed
from .._health import ledger
from .._health.findings import FAIL, NONE, REBOOT, RESET, Finding
from .._health.xid.cleared import clear_xids
from .._nvml.worker import wait_for_driver
from .._policy.apply import reapply
from .._policy.cdi import refresh_cdi
from .._policy.settings.table import MIG
from .._repair import assessment, holders, ladder, reset_rules
from .._repair import case as cases
from .._repair.assessment import FAILED_TEST, Sight
from .._repair.ladder import POWER_CYCLE, QUARANTINE, Attempt, Choice
from .._repair.options import RepairOptions
from .._repair.reset import remember_settings, reset
from .._repair.reset_rules import NoReset
from .._slurm.conf.gres_conf import mark_of
from .._slurm.node_state import is_mismatch, is_ours, reason_of
from . import clients, steps, verify
from .scheduler import KUBERNETES, SLURM
from .steps import Outcome

if TYPE_CHECKING:
    from .node import Node

ASSESS, RESET_GPUS, REAPPLY = "assess", "reset_gpus", "reapply"
# The controller's steps, and the site's.
KEEP_EVIDENCE, MARK = "keep_evidence", "mark"
REPORT = "repair"
# Each reset is for a board that has had none, so this many mean that the faults come and go.
_MOST_RESETS = 8
_REMEDY_STEPS = {
    RESET: (steps.PAUSE_CLIENTS, RESET_GPUS),
    REBOOT: (steps.REBOOT,),
    POWER_CYCLE: (POWER_CYCLE,),
}


class Report(TypedDict):
    """`needs` is the consent at which the repair stopped."""

    since: str
    attempts: list[Attempt]
    needs: str
    remedy: str
    swapped: bool
    awaits_swap: bool


class _Repair:
    def __init__(self, node: Node, record: Record) -> None:
        self._node, self._record = node, record
        self._nvml = node.nvml_options
        self._options = RepairOptions.from_json(node.settings.work["options"])
        self._case = cases.load(record)
        self._is_empty = steps.WAIT in record.done

    def assess(self) -> Outcome:
        self._count_restart()
        # An earlier pass may have ended halfway through a remedy.
        if self._record.taken_up and REAPPLY not in self._record.done:
            return self._then(*self._emptying(), REAPPLY, steps.RESUME_CLIENTS)
        sight = self._look()
        choice = self._choose(sight.faults)
        if choice.remedy != NONE:
            return self._take(choice)
        if REAPPLY not in self._record.done:
            return self._then(REAPPLY)
        if any(fault["check"] != FAILED_TEST for fault in sight.faults):
            return self._take(choice)
        return self._prove() if self._is_empty else self._then(*self._emptying())

    def _count_restart(self) -> None:
        attempt = cases.restart_since(self._case)
        if attempt:
            self._case = cases.enter_attempt(self._case, attempt)
        elif self._case.asked and _REMEDY_STEPS[self._case.asked["remedy"]][-1] in self._record.done:
            raise GpuFleetError(f"{ladder.in_words([self._case.asked['remedy']])} ended without a restart of the node")
        self._report()

    def _look(self) -> Sight:
        sight = assessment.look(self._nvml, self._options, self._case, remember=True, patient=True)
        self._case = assessment.updated(self._case, sight)
        cases.save(self._case)
        if self._record.hold and not self._case.to_swap:
            self._edit_record(lambda record: record._replace(hold=""))
        return sight

    def _choose(self, faults: Sequence[Finding]) -> Choice:
        no_reset = self._case.no_reset if RESET_GPUS in self._record.done else ""
        if self._record.done.count(RESET_GPUS) >= _MOST_RESETS:
            no_reset = "new faults showed after each reset"
        return assessment.choose(self._nvml, self._options, self._case, faults, no_reset)

    def _prove(self) -> Outcome:
        """Only a healthy GPU is loaded, and health then sees what the load has brought out."""
        # Only a run that loads a GPU pays for compiling the engine.
        from .._diagnostics.again import rerun_failed
        from .._diagnostics.request import parse_request
        from .._diagnostics.results import why_not_passed
        from .._diagnostics.run import diagnose

        if obstacle := self._obstacle():
            return Outcome(ASSESS, deferral=obstacle)
        runs = [rerun_failed(self._nvml)]
        if self._options.level:
            runs.append(diagnose(parse_request({"level": self._options.level}), self._nvml))
        self._case = self._case._replace(untested=False)
        sight = self._look()
        failures = [one for run in runs if run for one in run["findings"] if one["severity"] == FAIL]
        if sight.faults or failures:
            return self._take(self._choose(sight.faults or failures))
        unproved = next(filter(None, (sight.unchecked, *(why_not_passed(run) for run in runs if run))), "")
        return Outcome(ASSESS, failure=f"it could not be verified: {unproved}") if unproved else self._close()

    def _close(self) -> Outcome:
        swapped = _has_new_board(self._case.since)
        if swapped:
            refresh_cdi()
        stale = (DEVICES,) if swapped and self._has_our_gres() and DEVICES not in self._record.stale else ()
        with writer_lock():  # So that a periodic hook which still sees the old XIDs has ended.
            self._edit_record(lambda record: record._replace(faults=(), stale=(*record.stale, *stale)))
            if cases.has_reset(self._case):
                clear_xids(marked_only=True)
            if self._case.attempts or swapped:
                ledger.end_episode()
        self._report(swapped=swapped)
        return Outcome(ASSESS)

    def _has_our_gres(self) -> bool:
        """A site that writes its own gres keeps them. Slurm then says whether they still fit."""
        if self._record.scheduler != SLURM:
            return False
        return any(map(mark_of, self._node.settings.slurm.local_node().lines))

    def _take(self, choice: Choice) -> Outcome:
        if choice.remedy in (NONE, QUARANTINE):
            why = self._quarantine(choice)
            self._report()
            return Outcome(ASSESS, failure=why)
        needs = assessment.missing_consent(choice.remedy, self._options)
        self._report(needs=needs, remedy=choice.remedy)
        if needs:
            return Outcome(ASSESS, deferral=assessment.consent_text(choice.remedy, choice.why, needs))
        if not self._is_empty:
            return self._then(*self._emptying())
        if obstacle := self._obstacle():
            return Outcome(ASSESS, deferral=obstacle)
        if choice.why:
            self._node.warnings.append(f"{ladder.in_words([choice.remedy]).capitalize()} follows, as {choice.why}.")
        if choice.remedy != RESET:
            cases.ask_for_restart(self._case, _attempt(choice))
        marks = (MARK,) if self._record.scheduler == KUBERNETES else ()
        return self._then(KEEP_EVIDENCE, *marks, *_REMEDY_STEPS[choice.remedy], REAPPLY, steps.RESUME_CLIENTS)

    def _quarantine(self, choice: Choice) -> str:
        if self._case.to_swap:
            return self._record.hold or "its board has not been replaced"
        why = assessment.quarantine_reason(choice)
        if choice.needs_swap:
            self._case = self._case._replace(to_swap=list(filter(None, assessment.boards_of(choice))))
            cases.save(self._case)
            self._edit_record(lambda record: record._replace(hold=why))
        return why

    def _obstacle(self) -> str:
        """What has come between since the run began."""
        if self._record.scheduler == SLURM:
            slurm = self._node.slurm(self._record)
            reason = reason_of(slurm.state())
            if reason and not is_ours(reason, self._record.takes_over) and not is_mismatch(reason):
                return f"Someone else has drained it meanwhile: {reason}."
            if jobs := slurm.wait(0):  # It raises if someone has resumed the node.
                return f"It has jobs again: {listed(job['name'] for job in jobs)}."
        if self._options.only_idle and (names := self._processes()):
            return f"It has jobs: {listed(names)}."
        return ""

    def _processes(self) -> list[str]:
        with contextlib.suppress(GpuFleetError):  # Without a driver, no job has a GPU.
            return [job["name"] for job in verify.gpu_processes(self._nvml)]
        return []

    def _emptying(self) -> Sequence[str]:
        return () if self._is_empty else self._node.settings.work["emptying"]

    def _then(self, *todo: str) -> Outcome:
        return Outcome(ASSESS, then=(*todo, ASSESS))

    def reset_gpus(self) -> Outcome:
        """It looks once more: the mark covers every XID so far, so each must be of a GPU that is reset."""
        self._case = self._case._replace(no_reset="")
        choice = self._choose(self._look().faults)
        if choice.remedy != RESET:
            return Outcome(RESET_GPUS)
        cases.note_boot(self._case, has_reset=False)
        try:
            self._reset(choice)
        except Busy as error:  # It says nothing against a reset, so it is no reason for a reboot.
            return Outcome(RESET_GPUS, deferral=str(error))
        except GpuFleetError as error:
            why = error.message if isinstance(error, NoReset) else f"the reset did not go through: {error.message}"
            cases.save(self._case._replace(no_reset=why.rstrip(".")))
        return Outcome(RESET_GPUS)

    def _reset(self, choice: Choice) -> None:
        if names := self._processes():
            raise NoReset(f"a reset needs an idle node, and {listed(names)} runs on its GPUs")
        plan = reset_rules.plan(self._nvml, assessment.boards_of(choice), self._options.driver_root)
        with writer_lock():
            remember_settings(self._nvml)
            with self._clients_stopped():
                try:
                    reset(plan, self._nvml)
                except ProgramError:  # It hangs in the driver, and the next run must not put another beside it.
                    self._case = cases.enter_attempt(self._case, _attempt(choice))._replace(untested=False)
                    raise
                self._case = cases.enter_attempt(self._case, _attempt(choice))
                cases.note_boot(self._case, has_reset=True)

    @contextlib.contextmanager
    def _clients_stopped(self) -> Iterator[None]:
        """The record has them first, so that the next run starts them if this one is killed."""
        units = tuple(dict.fromkeys((*self._record.stopped_units, *clients.running(), *holders.running_units())))
        self._edit_record(lambda record: record._replace(stopped_units=units, clients_stopped=True))
        try:
            clients.stop(units)
            yield
        finally:
            self._start_clients()

    def _start_clients(self) -> None:
        """A sick GPU may keep one from starting. The flow tries again before the node returns, and then insists."""
        for unit in reversed(self._record.stopped_units):
            with self._as_warning():
                clients.start([unit])
        self._edit_record(lambda record: record._replace(clients_stopped=False))

    def reapply(self) -> Outcome:
        """Each GPU that answers gets its settings, whatever became of the remedy. ASSESS judges the others."""
        if self._record.clients_stopped:
            self._start_clients()
        if cases.restart_since(self._case):
            wait_for_driver(self._nvml, self._node.settings.driver_wait)
        stale = self._node.do(steps.RESTORE, self._record).stale if self._is_empty else ()
        with self._as_warning():
            applied = reapply(self._nvml, disruptive=self._is_empty)
            self._node.changes += applied["changes"]
            if any(change["setting"] == MIG.name for change in applied["changes"]):
                stale = (DEVICES,)
        return Outcome(REAPPLY, stale=stale)

    @contextlib.contextmanager
    def _as_warning(self) -> Iterator[None]:
        try:
            yield
        except GpuFleetError as error:
            self._node.warnings.append(str(error))

    def _edit_record(self, edit: Callable[[Record], Record]) -> None:
        with records.lock():
            self._record = edit(records.load() or self._record)
            records.save(self._record)

    def _report(self, needs: str = "", remedy: str = NONE, swapped: bool = False) -> None:
        case = self._case
        self._node.reports[REPORT] = Report(
            since=case.since,
            attempts=list(case.attempts),
            needs=needs,
            remedy=remedy,
            swapped=swapped,
            awaits_swap=bool(case.to_swap),
        )


def _attempt(choice: Choice) -> Attempt:
    return {"time": time.time(), "remedy": choice.remedy, "boards": assessment.boards_of(choice)}


def _has_new_board(since: str) -> bool:
    """A node that only the health hook had drained gets its board before the case begins, but in this episode."""
    book = ledger.load()
    return any(
        event["kind"] == ledger.INSTALLED and (event["episode"] == book.episode or timestamp(event["time"]) > since)
        for board in book.boards.values()
        for event in board["events"]
    )


STEPS: dict[str, Callable[[Node, Record], Outcome]] = {
    ASSESS: lambda node, record: _Repair(node, record).assess(),
    RESET_GPUS: lambda node, record: _Repair(node, record).reset_gpus(),
    REAPPLY: lambda node, record: _Repair(node, record).reapply(),
}
