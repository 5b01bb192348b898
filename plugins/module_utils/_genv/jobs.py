"""The processes on the GPUs, and the environment that each belongs to."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

from . import processes
from .boards import Board
from .processes import Process
from .state import State, moment

_VARIABLE = "GENV_ENVIRONMENT_ID="


class Job(NamedTuple):
    """`memory` gives its bytes on each GPU. One that is `untraceable` may or may not be of an environment."""

    process: Process
    memory: dict[int, int]
    eid: str | None
    untraceable: bool = False

    @property
    def key(self) -> tuple[int, int]:
        return self.process.pid, self.process.started


def find(boards: list[Board], now: State, known: Mapping[tuple[int, int], str]) -> list[Job]:
    """`known` has the environments that an earlier look found, by each job's key."""
    jobs = []
    for pid in sorted({pid for board in boards for pid in board.jobs}):
        process = processes.find(pid)
        if process:
            job = Job(process, {board.gpu: board.jobs[pid] for board in boards if pid in board.jobs}, None)
            job = job._replace(eid=known[job.key]) if job.key in known else _traced(job, now)
            jobs.append(job._replace(eid=f"{job.eid} (ended)") if _predates_environment(job, now) else job)
    return jobs


def _predates_environment(job: Job, now: State) -> bool:
    """A job that outlives its environment keeps the id, which a later environment may take again."""
    environment = now.environment(job.eid)
    if environment is None or job.process.pid in environment["pids"]:
        return False
    return (moment(environment["creation"]) or 0) > processes.start_time(job.process) + 1


def _named(variables: list[str]) -> str | None:
    return next((one[len(_VARIABLE) :] for one in variables if one.startswith(_VARIABLE)), None)


def _traced(job: Job, now: State) -> Job:
    """By its own variables. A title overwrites those, so then by its ancestors', or by whose GPUs it is on."""
    variables = processes.variables(job.process.pid)
    eid = _named(variables) or _made_by(job, now)
    if eid or all(re.match(r"[^=\s]+=", one) for one in variables):
        return job._replace(eid=eid)
    eid = _of_ancestors(job.process) or _of_owner(job, now)
    return job._replace(eid=eid, untraceable=eid is None)


def _made_by(job: Job, now: State) -> str | None:
    """genv's Python library sets the variables after the start, where /proc does not show them."""
    return next((one["eid"] for one in now.environments if job.process.pid in one["pids"]), None)


def _of_ancestors(job: Process) -> str | None:
    process = processes.find(job.parent)
    while process and process.uid == job.uid:
        eid = _named(processes.variables(process.pid))
        if eid:
            return eid
        process = processes.find(process.parent)
    return None


def _of_owner(job: Job, now: State) -> str | None:
    own = [one["eid"] for one in now.environments if one["uid"] == job.process.uid]
    return next((eid for eid in own if set(job.memory) <= set(now.attached(eid))), None)
