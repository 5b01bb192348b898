"""What comes next for a node, and what each step makes of its record. Everything here is pure."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from .._base.durations import timestamp
from .._base.maintenance_record import (
    ACTING,
    DEFERRED,
    DEVICES,
    DRAINING,
    QUARANTINED,
    REBOOTING,
    RETURNING,
    SITE,
    VERIFYING,
    Record,
)

# How a run begins.
OPEN, TAKE_UP, RELEASE = "open", "take_up", "release"
# Why a run does not begin, or does not go on.
NOTHING, NO_CONSENT, HAS_JOBS, AT_LIMIT = "nothing", "no_consent", "has_jobs", "at_limit"
OTHER_RUN, OTHER_OWNER = "other_run", "other_owner"
# The steps that an owner chooses from. Any other name is a step too, for whoever knows how to do it.
DRAIN, WAIT, BEFORE = "drain", "wait", "before"
PAUSE_CLIENTS, STOP_CLIENTS = "pause_clients", "stop_clients"
APPLY_POLICY, INSTALL, SITE_TASKS, SITE_CHECKS = "apply_policy", "install", "site_tasks", "site_checks"
REBOOT, QUEUE_REBOOT, AWAIT_REBOOT, HAND_OVER = "reboot", "queue_reboot", "await_reboot", "hand_over"
# The steps that end every pass.
START_CLIENTS, RESTORE, RESUME_CLIENTS, AFTER = "start_clients", "restore", "resume_clients", "after"
REFRESH_DEVICES, VERIFY, AWAIT_OFFER = "refresh_devices", "verify", "await_offer"
RESUME, GIVE_UP, QUARANTINE = "resume", "give_up", "quarantine"

NO_SCHEDULER = "none"
# The id of work that the site has given none. It is not remembered.
UNNAMED_WORK = "-"

_RETURN = (RESTORE, START_CLIENTS, RESUME_CLIENTS, AFTER, REFRESH_DEVICES, VERIFY, AWAIT_OFFER, RESUME)
_KEEP_OUT = (START_CLIENTS, RESUME_CLIENTS, QUARANTINE)
_PREPARATION = (DRAIN, WAIT, BEFORE)
_REFRESHES = {AFTER: SITE, REFRESH_DEVICES: DEVICES}
_PHASES = {
    **dict.fromkeys(_RETURN, VERIFYING),
    **dict.fromkeys(_PREPARATION, DRAINING),
    **dict.fromkeys((REBOOT, QUEUE_REBOOT, AWAIT_REBOOT), REBOOTING),
    RESUME: RETURNING,
}
# How long other runs keep off after a step began, if they cannot tell whether its run still lives.
_CLAIM_SECONDS = {DRAINING: 300, VERIFYING: 1800, RETURNING: 300}
_LONGEST_CLAIM = 3600


class Run(NamedTuple):
    """What one run wants of the node. Without `steps`, it only finishes what an earlier run left."""

    id: str
    owner: str
    reason: str
    scheduler: str
    steps: Sequence[str] = ()
    work_id: str = ""
    # What the steps will leave out of date.
    stale: Sequence[str] = ()
    consent: bool = False
    may_drain: bool = True
    release: bool = False
    # It has the site's task files for before and after.
    site_tasks: bool = False
    # A reboot that was left to the scheduler is still needed.
    awaits_reboot: bool = False
    # It returns a node whoever of us took it out, and also one that has no record.
    adopts: bool = False
    # Drains whose reason begins with one of these become its own.
    takes_over: Sequence[str] = ()
    # How much longer than usual its work takes.
    work_seconds: float = 0
    begun: bool = False


class Seen(NamedTuple):
    """`has_jobs` counts only for a run that may not wait for them."""

    now: float
    boot_id: str
    has_jobs: bool = False
    claimant_ended: bool = False
    # Someone has called off the reboot that was left to the scheduler.
    reboot_cancelled: bool = False


class Outcome(NamedTuple):
    """How a step went. `then` are steps that it turned out to need, and they come next."""

    step: str
    failure: str = ""
    deferral: str = ""
    # The failure or the deferral left the node as it was, and in service.
    in_service: bool = False
    then: Sequence[str] = ()
    stale: Sequence[str] = ()


def next_step(record: Record | None, run: Run, seen: Seen) -> str:
    if not run.begun:
        return _first_step(record, run, seen)
    if record is None or record.run != run.id:
        return OTHER_RUN
    if record.phase == DEFERRED:
        return GIVE_UP
    if record.phase == QUARANTINED:
        return next(step for step in _KEEP_OUT if step not in record.done)
    if record.todo:
        return record.todo[0]
    return next(step for step in _RETURN if _is_due(step, record, run))


def _is_due(step: str, record: Record, run: Run) -> bool:
    if step == VERIFY and record.faults:
        return True  # A hook found one after the verification.
    if step == AFTER and not run.site_tasks:
        return False
    return step not in record.done and (step not in _REFRESHES or _REFRESHES[step] in record.stale)


def _first_step(record: Record | None, run: Run, seen: Seen) -> str:
    if record is None:
        if not run.steps:
            return TAKE_UP if run.adopts else NOTHING
        return _refusal(run, seen) or (OPEN if run.may_drain else AT_LIMIT)
    if run.release:
        return RELEASE
    if record.run not in ("", run.id) and seen.now < record.claimed_until and not seen.claimant_ended:
        return OTHER_RUN
    is_ours = record.owner == run.owner or run.adopts
    reboot_is_queued = AWAIT_REBOOT in record.todo and record.boot_id == seen.boot_id and not seen.reboot_cancelled
    if not is_ours and (reboot_is_queued or (_left(record, seen) and (not run.steps or _is_half_done(record)))):
        return OTHER_OWNER
    refusal = _refusal(run, seen) if _steps_to_take(record, run, seen) else None
    if reboot_is_queued and run.awaits_reboot and (refusal or not run.steps):
        return AWAIT_REBOOT
    return refusal or TAKE_UP


def _refusal(run: Run, seen: Seen) -> str | None:
    return NO_CONSENT if not run.consent else HAS_JOBS if seen.has_jobs else None


def _has_rebooted(record: Record, seen: Seen) -> bool:
    return record.boot_id not in ("", seen.boot_id)


def _left(record: Record, seen: Seen) -> tuple[str, ...]:
    """The owner's steps that are left. A reboot may have happened after its run had ended."""
    rebooted = record.phase == REBOOTING and _has_rebooted(record, seen)
    return tuple(step for step in record.todo if not rebooted or _PHASES.get(step) != REBOOTING)


def _is_half_done(record: Record) -> bool:
    return bool(record.work_id) and (SITE_TASKS not in record.todo or record.clients_stopped or bool(record.failed))


def _steps_to_take(record: Record, run: Run, seen: Seen) -> tuple[str, ...]:
    """Work that was interrupted goes on, so that nothing is done twice. Work that failed starts again."""
    same_work = (record.owner, record.work_id) == (run.owner, run.work_id) and run.work_id != UNNAMED_WORK
    if not run.steps or not same_work or record.phase == QUARANTINED:
        return tuple(run.steps)
    if record.phase == REBOOTING and _has_rebooted(record, seen):
        left = _left(record, seen)
    elif record.work_id and SITE_TASKS not in record.todo:
        left = tuple(record.todo)
    else:
        return tuple(run.steps)
    return (DRAIN, WAIT, *(step for step in left if step not in (DRAIN, WAIT))) if left else ()


def begin(step: str, record: Record | None, run: Run, seen: Seen) -> Record:
    """The record after OPEN, TAKE_UP or RELEASE."""
    record = record or Record(run.owner, reason=run.reason, since=timestamp(seen.now))
    todo = () if step == RELEASE else _steps_to_take(record, run, seen)
    # What is half done stays so, also if this pass ends before it gets that far.
    stopped_at = _left(record, seen)[:1] if todo and run.work_id and _is_half_done(record) else ()
    if todo:
        record = record._replace(owner=run.owner, reason=run.reason, work_id=run.work_id)
        record = record._replace(takes_over=tuple(run.takes_over))
    elif step == RELEASE or _left(record, seen):
        record = record._replace(work_id="")  # The work is called off, so it must not be remembered as done.
    if step == TAKE_UP and (run.adopts or not record.scheduler):
        record = record._replace(stale=_with(record.stale, run.stale))  # The record cannot tell what was done.
    if not record.scheduler or (todo and record.scheduler == NO_SCHEDULER):
        record = record._replace(scheduler=run.scheduler)
    rebooted = _has_rebooted(record, seen) and APPLY_POLICY not in todo
    return record._replace(
        phase=DRAINING if todo else VERIFYING,
        taken_up=step != OPEN,
        never_emptied=step == OPEN or (record.never_emptied and not _has_rebooted(record, seen)),
        why="",
        failed=stopped_at[0] if stopped_at else "",
        todo=todo,
        done=(RESTORE, VERIFY, AWAIT_OFFER) if step == RELEASE else (),
        faults=() if step == RELEASE else record.faults,
        stale=tuple(item for item in record.stale if step != RELEASE or item != DEVICES),
        boot_id=record.boot_id if rebooted else "",
        run=run.id,
        claimed_until=seen.now + _CLAIM_SECONDS[DRAINING],
    )


def start(step: str, record: Record, run: Run, seen: Seen) -> Record:
    """The record while a step runs. It says beforehand what an interruption could leave behind."""
    if record.phase not in (DEFERRED, QUARANTINED):
        is_closing = not record.todo
        phase = _PHASES.get(step, ACTING)
        record = record._replace(phase=ACTING if phase == VERIFYING and not is_closing else phase)
    if step == BEFORE or (record.phase == ACTING and run.site_tasks and step != AFTER):
        record = record._replace(stale=_with(record.stale, [SITE]))
    if step in (APPLY_POLICY, SITE_TASKS, HAND_OVER):
        record = record._replace(stale=_with(record.stale, run.stale))
    if step == STOP_CLIENTS:
        record = record._replace(clients_stopped=True)
    if step in (REBOOT, QUEUE_REBOOT):
        # The boot has to apply the policy and the cap.
        record = record._replace(boot_id=seen.boot_id, clients_stopped=False)
    if step in (AWAIT_REBOOT, HAND_OVER):
        return record._replace(run="")
    return claim(record, run, seen.now)


def claim(record: Record, run: Run, now: float) -> Record:
    return record._replace(claimed_until=now + _CLAIM_SECONDS.get(record.phase, _LONGEST_CLAIM + run.work_seconds))


def finish(outcome: Outcome, record: Record) -> Record | None:
    """The record after a step, or None when the node is back in service."""
    step = outcome.step
    record = record._replace(stale=_with(record.stale, outcome.stale))
    if outcome.in_service or (step == RESUME and not outcome.failure):
        return None
    if step in (GIVE_UP, QUARANTINE) or (outcome.failure and step in (DRAIN, WAIT, RESUME)):
        return record._replace(run="", why=" ".join(filter(None, (record.why, outcome.failure))))
    if outcome.deferral:
        return record._replace(phase=DEFERRED, why=outcome.deferral)
    if outcome.failure and record.phase != QUARANTINED:
        # Only work with an id has to be done again. The rest is planned anew from the GPUs.
        todo = record.todo if record.work_id else ()
        return record._replace(
            phase=QUARANTINED, why=outcome.failure, failed=step, todo=todo, done=(), faults=(), boot_id=""
        )
    was_owners = record.phase != QUARANTINED and step in record.todo[:1]
    return record._replace(
        why=" ".join(filter(None, (record.why, outcome.failure))),
        todo=(*outcome.then, *(record.todo[1:] if was_owners else record.todo)),
        # More work voids what has been verified.
        done=tuple(done for done in (*record.done, step) if not outcome.then or done not in _RETURN),
        stale=tuple(item for item in record.stale if item != _REFRESHES.get(step)),
        never_emptied=record.never_emptied and step != WAIT,
        clients_stopped=record.clients_stopped and step != START_CLIENTS,
        stopped_units=() if step == START_CLIENTS and not outcome.failure else record.stopped_units,
    )


def needs_empty_node(record: Record) -> bool:
    """Whether the step that has started counts on a drain that was waited for."""
    return record.phase in (ACTING, REBOOTING) and WAIT in record.done


def is_untouched(record: Record) -> bool:
    """Whether only the record says that the node is out, since it has no scheduler and nothing has been done."""
    was_prepared = set(record.done) <= {DRAIN, WAIT, PAUSE_CLIENTS}
    return record.scheduler == NO_SCHEDULER and was_prepared and not record.taken_up


def _with(items: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*items, *more)))
