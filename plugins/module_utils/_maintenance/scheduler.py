"""What the flow asks of whatever puts jobs on a node. Every method may be repeated."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Protocol, TypedDict

from .._base.maintenance_record import Record
from . import steps
from .steps import Outcome

SLURM, KUBERNETES, NONE = "slurm", "kubernetes", steps.NO_SCHEDULER
# Each is done by the method of that name.
SCHEDULER_STEPS = (
    steps.DRAIN,
    steps.WAIT,
    steps.GIVE_UP,
    steps.PAUSE_CLIENTS,
    steps.RESUME_CLIENTS,
    steps.REFRESH_DEVICES,
    steps.AWAIT_OFFER,
    steps.QUARANTINE,
    steps.RESUME,
)


class Job(TypedDict):
    """`ends` is a Unix time, where one is known. `note` says why the job stays, if there is more to say."""

    name: str
    ends: float | None
    note: str
    # No wait would get it off the node.
    stays: bool


def idle_at(jobs: Iterable[Job]) -> float | None:
    """When the last job ends: 0 without jobs, and None where one has no known end."""
    ends = [job["ends"] for job in jobs]
    return None if None in ends else max(filter(None, ends), default=0)


class Scheduler(Protocol):
    def jobs(self) -> list[Job]:
        """What a drain would meet. It only reads."""

    def check_mig(self) -> None:
        """Raises if MIG may not be set here. It only reads."""

    def drain(self, reason: str) -> None:
        """Lets no new job start. Someone else's drain stays theirs."""

    def wait(self, seconds: float) -> list[Job]:
        """Works towards an empty node for that long, and returns what is left."""

    def give_up(self) -> bool:
        """The jobs outlasted the wait. True if the node stays out of service."""

    def pause_clients(self) -> None:
        """Stops the scheduler's own clients of the GPUs."""

    def resume_clients(self) -> None:
        """Starts them again, if they were stopped."""

    def refresh_devices(self) -> None:
        """Has the scheduler take up another MIG layout."""

    def await_offer(self) -> None:
        """Raises unless the scheduler comes to know the node and its GPUs."""

    def quarantine(self, why: str) -> None:
        """Shows why our drain stays. It does not drain anew."""

    def resume(self) -> str | None:
        """Ends our drain. Returns someone else's reason, if the node stays out for that."""


class NoScheduler:
    """A host on which nothing can be drained."""

    def jobs(self) -> list[Job]:
        return []

    def check_mig(self) -> None:
        pass

    def drain(self, reason: str) -> None:
        pass

    def wait(self, seconds: float) -> list[Job]:
        return []

    def give_up(self) -> bool:
        return True  # Only the site's own tasks can have deferred it, and they may have drained it.

    def pause_clients(self) -> None:
        pass

    def resume_clients(self) -> None:
        pass

    def refresh_devices(self) -> None:
        pass

    def await_offer(self) -> None:
        pass

    def quarantine(self, why: str) -> None:
        pass

    def resume(self) -> str | None:
        return None


class Answer(NamedTuple):
    outcome: Outcome
    jobs: list[Job]
    warnings: list[str]


def ask(scheduler: Scheduler, step: str, record: Record, wait_seconds: float) -> Answer:
    """Has the scheduler do one of its steps."""
    answer = Answer(Outcome(step), [], [])
    if step == steps.DRAIN:
        scheduler.drain(record.reason)
    elif step == steps.WAIT:
        answer.jobs.extend(scheduler.wait(wait_seconds))
    elif step == steps.GIVE_UP:
        return answer._replace(outcome=Outcome(step, in_service=not scheduler.give_up() and not _is_in_doubt(record)))
    elif step == steps.QUARANTINE:
        scheduler.quarantine(record.why)
    elif step == steps.RESUME:
        reason = scheduler.resume()
        if reason:
            answer.warnings.append(f"The node stays out of service, for a reason that is not ours: {reason}")
    else:
        getattr(scheduler, step)()
    return answer


def _is_in_doubt(record: Record) -> bool:
    """Whether only a verification may end the record, even though someone has put the node back into service."""
    return bool(record.stale or record.hold or record.faults) or (record.taken_up and not record.never_emptied)
