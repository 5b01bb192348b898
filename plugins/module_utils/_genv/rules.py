"""Which jobs break the site's rules. Where there is doubt, a job stays."""

from __future__ import annotations

from typing import Collection, Iterator, NamedTuple

from . import state
from .jobs import Job
from .processes import user_name
from .site import Quota
from .state import MIB, State


class Rules(NamedTuple):
    env_devices: bool
    env_memory: bool
    non_env_processes: bool
    quota: Quota


class Breach(NamedTuple):
    """`reason` follows "because"."""

    job: Job
    reason: str


class Excess(NamedTuple):
    """A GPU over its user's quota, and the user's jobs on it."""

    uid: int
    gpu: int
    eids: list[str]
    jobs: list[Job]
    reason: str


def breaches(
    rules: Rules, now: State, jobs: list[Job], once_attached: Collection[tuple[tuple[int, int], int]]
) -> list[Breach]:
    """`once_attached` has each job's key with every GPU on which an earlier look found it rightly."""
    found: list[Breach] = []
    if rules.non_env_processes:
        found += _outside(now, jobs)
    if rules.env_devices and now.devices:
        found += _unattached(now, jobs, once_attached)
    if rules.env_memory:
        found += _over_memory(now, jobs)
    return found


def _outside(now: State, jobs: list[Job]) -> Iterator[Breach]:
    for job in jobs:
        others = set(now.attached()) - set(now.attached_by(job.process.uid))
        if job.eid is None and (not job.untraceable or others.intersection(job.memory)):
            yield Breach(job, "it runs outside genv. Start it with `genv run 1 -- COMMAND`")


def _unattached(
    now: State, jobs: list[Job], once_attached: Collection[tuple[tuple[int, int], int]]
) -> Iterator[Breach]:
    for job in jobs:
        if job.eid is None or not now.environment(job.eid):
            continue  # It has outlived its shell, and its GPUs are handed to nobody.
        foreign = [gpu for gpu in job.memory if gpu not in now.attached(job.eid)]
        if job.eid not in now.guarded:  # The backup cannot tell whether its attachment was given up, or has vanished.
            foreign = [gpu for gpu in foreign if (job.key, gpu) not in once_attached]
        if foreign:
            yield Breach(job, f"its environment has not attached GPU {', '.join(map(str, foreign))}")


def _over_memory(now: State, jobs: list[Job]) -> Iterator[Breach]:
    for environment in now.environments:
        capacity = environment["config"]["gpu_memory"]
        for gpu in now.attached(environment["eid"]) if capacity else ():
            own = [job for job in jobs if job.eid == environment["eid"] and gpu in job.memory]
            used = left = sum(job.memory[gpu] for job in own)
            # Anyone's process can bear the id, so the owner's go last.
            own.sort(key=lambda job: (job.process.uid != environment["uid"], job.process.started), reverse=True)
            for job in own:
                if left > state.size(capacity) and job.memory[gpu]:
                    left -= job.memory[gpu]
                    yield Breach(job, f"its environment uses {used // MIB} MiB of GPU {gpu}, and asked for {capacity}")


def excesses(quota: Quota, now: State, jobs: list[Job]) -> Iterator[Excess]:
    """Idle GPUs go first, and then those whose jobs are the youngest."""
    for uid in sorted({one["uid"] for one in now.environments}):
        held, most = now.attached_by(uid), quota.of(user_name(uid))
        if most is None or len(held) <= most:
            continue
        eids = [one["eid"] for one in now.environments if one["uid"] == uid]
        reason = f"{user_name(uid)} has {len(held)} GPUs, and may have {most}"
        candidates = [
            Excess(uid, gpu, eids, [job for job in jobs if job.eid in eids and gpu in job.memory], reason)
            for gpu in held
        ]
        candidates.sort(key=lambda one: min((job.process.started for job in one.jobs), default=float("inf")))
        yield from candidates[most:]
