"""Sums of the records of jobs, in which a board that jobs share counts once."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from .open_jobs import ENDED
from .records import Record


class Usage(NamedTuple):
    """What one job used, or several did. The counts are of records: one for each GPU and attempt."""

    job: str
    user: str
    account: str
    started: float
    ended: float
    gpus: int
    gpu_seconds: float
    joules: float  # Of the records that have a figure.
    unknown: int
    estimated: int
    shared: int
    may_lack_gpus: bool
    throttled_s: dict[str, float]
    busy_seconds: float  # Utilisation times time, over `sampled_seconds`.
    sampled_seconds: float
    max_memory_mib: float | None
    xids: list[int]


class Share(NamedTuple):
    """The parts of a record's time and energy that count as its job's."""

    seconds: float = 1.0
    joules: float = 1.0


def of_record(record: Record, share: Share) -> Usage:
    seconds, use = (record["seconds"] or 0) * share.seconds, record["gpu_util_percent"]
    return Usage(
        job=record["job"],
        user=record["user"] or ("" if record["uid"] is None else str(record["uid"])),
        account=record["account"] or "",
        started=record["started"],
        ended=record["time"],
        gpus=1,
        gpu_seconds=seconds,
        joules=(record["joules"] or 0) * share.joules,
        unknown=int(record["joules"] is None),
        estimated=int(bool(record["estimated"])),
        shared=int(bool(record["shared"])),
        may_lack_gpus=bool(record["may_lack_gpus"]),
        throttled_s={reason: one * share.seconds for reason, one in (record["throttled_s"] or {}).items() if one},
        busy_seconds=seconds * (use or 0) / 100,
        sampled_seconds=0 if use is None else seconds,
        max_memory_mib=record["max_memory_mib"],
        xids=record["xids"] or [],
    )


def total(parts: Sequence[Usage]) -> Usage:
    """It has the job, user and account of the first."""
    throttled: Counter[str] = Counter()
    for part in parts:
        throttled.update(part.throttled_s)
    sums = ("gpus", "gpu_seconds", "joules", "unknown", "estimated", "shared", "busy_seconds", "sampled_seconds")
    summed: dict[str, Any] = {key: sum(getattr(part, key) for part in parts) for key in sums}
    return parts[0]._replace(
        **summed,
        started=min(part.started for part in parts),
        ended=max(part.ended for part in parts),
        may_lack_gpus=any(part.may_lack_gpus for part in parts),
        throttled_s=dict(throttled),
        max_memory_mib=max((part.max_memory_mib for part in parts if part.max_memory_mib is not None), default=None),
        xids=sorted({xid for part in parts for xid in part.xids}),
    )


def by_job(usages: Iterable[Usage]) -> list[Usage]:
    """The user tells two jobs apart once Slurm's numbers have started anew."""
    groups: dict[tuple[str, str, str], list[Usage]] = {}
    for usage in usages:
        groups.setdefault((usage.job, usage.user, usage.account), []).append(usage)
    return [total(parts) for parts in groups.values()]


def shares(records: Sequence[Record]) -> list[Share]:
    """For each record. Jobs that were on a board together get equal parts of that stretch."""
    seconds, joules = {}, {}
    ended = [at for at, record in enumerate(records) if record["shared"] and record["state"] == ENDED]
    times = {at: (records[at]["started"], records[at]["time"]) for at in ended}
    for group in _overlapping(records, ended):
        seconds.update(_split({at: times[at] for at in group}))
    for group in _overlapping(records, [at for at in ended if records[at]["joules"] is not None]):
        # Along the counter, the parts add up to exactly what the board drew.
        firsts = {at: records[at]["counter_mj"] for at in group}
        is_counted = None not in firsts.values()
        spans = {
            at: (firsts[at], firsts[at] + 1000 * records[at]["joules"]) if is_counted else times[at] for at in group
        }
        joules.update(_split(spans))
    return [Share(seconds.get(at, 1.0), joules.get(at, 1.0)) for at in range(len(records))]


def _overlapping(records: Sequence[Record], places: list[int]) -> Iterator[list[int]]:
    """Runs of records on one board, in which each begins before the earlier ones have all ended."""
    in_order = sorted(places, key=lambda at: (records[at]["uuid"], records[at]["started"]))
    for _, on_board in itertools.groupby(in_order, lambda at: records[at]["uuid"]):
        group: list[int] = []
        end = 0.0
        for at in on_board:
            if group and records[at]["started"] >= end:
                yield group
                group = []
            group.append(at)
            end = max(end, records[at]["time"])
        yield group


def _split(spans: dict[int, tuple[float, float]]) -> dict[int, float]:
    """The part of each span that is its own, where each stretch is divided among the spans that cover it."""
    steps: Counter[float] = Counter()
    for low, high in spans.values():
        steps[low] += 1
        steps[high] -= 1
    due: dict[float, float] = {}  # What a span from the very beginning to that point would get.
    covering, last = 0, min(steps)
    for point in sorted(steps):
        due[point] = due.get(last, 0) + ((point - last) / covering if covering else 0)
        covering, last = covering + steps[point], point
    return {at: (due[high] - due[low]) / (high - low) if high > low else 1.0 for at, (low, high) in spans.items()}
