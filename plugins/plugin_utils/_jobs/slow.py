"""Which of a job's GPUs stand out from the others. In a parallel job, all wait for the slowest."""

from __future__ import annotations

import statistics
from typing import Callable, Sequence

from ...module_utils._base.durations import span
from ...module_utils._monitor.records import Record

MARGIN = 0.05
# The driver also counts power capping on a board that idles far below its limit.
_NEAR_THE_LIMIT = 0.5


def throttled_share(record: Record, reason: str) -> float | None:
    if record["throttled_s"] is None or not record["seconds"]:
        return None
    joules, limit = record["joules"], record["limit_w"]
    if reason == "power_cap" and joules is not None and limit and joules / record["seconds"] < _NEAR_THE_LIMIT * limit:
        return 0
    return min(record["throttled_s"].get(reason, 0) / record["seconds"], 1)


def why_slow(records: Sequence[Record]) -> list[list[str]]:
    """For each record. It is held against the median of the GPUs of its model in the same attempt."""
    groups: dict[tuple[str | None, int], list[int]] = {}
    for at, record in enumerate(records):
        groups.setdefault((record.get("name"), record["attempt"]), []).append(at)
    found = [[f"XID {xid}" for xid in record["xids"] or ()] for record in records]
    for places in groups.values():
        for at, causes in zip(places, _causes([records[at] for at in places])):
            found[at] += causes
    return found


def _causes(like: Sequence[Record]) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in like]
    for reason in sorted({reason for record in like for reason in record["throttled_s"] or ()}):
        shares = [throttled_share(record, reason) for record in like]
        usual = _median(shares, statistics.median_low)
        for causes, record, share in zip(found, like, shares):
            if share is not None and share >= usual + MARGIN:
                causes.append(f"{reason} for {span(record['throttled_s'][reason])}, {share:.0%} against {usual:.0%}")
    for key, what, unit in (("mean_sm_clock_mhz", "mean clock", "MHz"), ("limit_w", "power limit", "W")):
        # An idle GPU lowers its clock by itself.
        values = [None if key != "limit_w" and (one["gpu_util_percent"] or 0) < 10 else one[key] for one in like]
        usual = _median(values, statistics.median_high)
        for causes, value in zip(found, values):
            if value is not None and value <= usual * (1 - MARGIN):
                causes.append(f"{what} {value:.0f} {unit} against {usual:.0f}")
    return found


def _median(values: Sequence[float | None], median: Callable[[list[float]], float]) -> float:
    """The caller picks the better half's, so that one of two GPUs can stand out."""
    known = [value for value in values if value is not None]
    return median(known) if known else 0
