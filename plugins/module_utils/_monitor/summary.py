"""Boils a stream of records down to a bounded size, in one pass."""

from __future__ import annotations

from collections import Counter, deque
from typing import Any, Iterable, Sequence

from .records import NUMBERS, THROTTLE, Metric, Record


class Spread:
    __slots__ = ("count", "high", "low", "total")

    def __init__(self) -> None:
        self.count, self.total, self.low, self.high = 0, 0.0, float("inf"), float("-inf")

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        if value < self.low:
            self.low = value
        if value > self.high:
            self.high = value

    def absorb(self, other: Spread) -> None:
        self.count += other.count
        self.total += other.total
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)

    @property
    def mean(self) -> float:
        return round(self.total / self.count, 1)


class Bucket:
    """The samples of one GPU in a stretch of time."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.samples = 0
        self.first, self.last = float("inf"), float("-inf")
        self.spreads = {key: Spread() for key in keys}
        self.throttled: Counter[str] = Counter()

    def add(self, sample: Record) -> None:
        self.samples += 1
        self.first, self.last = min(self.first, sample["time"]), max(self.last, sample["time"])
        for key, spread in self.spreads.items():
            value = sample.get(key)
            if value is not None:
                spread.add(value)
        for reason in sample.get(THROTTLE.key) or ():
            self.throttled[str(reason)] += 1

    def absorb(self, other: Bucket) -> None:
        self.samples += other.samples
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        for key, spread in other.spreads.items():
            self.spreads[key].absorb(spread)
        self.throttled.update(other.throttled)

    def figures(self) -> dict[str, Any]:
        spreads = {
            key: {"min": spread.low, "mean": spread.mean, "max": spread.high} if spread.count else None
            for key, spread in self.spreads.items()
        }
        throttled = {reason: round(100 * count / self.samples, 2) for reason, count in sorted(self.throttled.items())}
        return {"samples": self.samples, "metrics": spreads, "throttled_percent": throttled}


class Track:
    """All that concerns one GPU. Buckets double in width whenever there are too many, so they fit whatever comes."""

    def __init__(self, keys: Sequence[str], points: int) -> None:
        self._keys = keys
        self._points = points
        self._origin: float | None = None
        self._buckets: dict[int, Bucket] = {}
        self.width = 0.125
        self.index: int | None = None
        self.xids: Counter[str] = Counter()
        self.ecc: Counter[str] = Counter()
        self.processes = 0

    def add(self, entry: Record) -> None:
        self.index = entry.get("index")
        if entry["kind"] == "sample":
            self._add_sample(entry)
        elif entry["kind"] == "xid":
            self.xids[str(entry.get("xid"))] += entry.get("count") or 1
        elif entry["kind"] == "ecc":
            self.ecc[str(entry.get("error"))] += entry.get("count") or 1
        elif entry["kind"] == "process":
            self.processes += 1

    def _add_sample(self, sample: Record) -> None:
        if self._origin is None:
            self._origin = sample["time"]
        slot = int((sample["time"] - self._origin) // self.width)
        if slot not in self._buckets:
            self._buckets[slot] = Bucket(self._keys)
        self._buckets[slot].add(sample)
        # Two at least: after the clock was set back, those on either side of the origin never meet.
        while len(self._buckets) > max(self._points, 2):
            self.width *= 2
            wider: dict[int, Bucket] = {}
            for slot, bucket in self._buckets.items():
                if wider.setdefault(slot // 2, bucket) is not bucket:
                    wider[slot // 2].absorb(bucket)
            self._buckets = wider

    def series(self) -> list[Bucket]:
        return [self._buckets[slot] for slot in sorted(self._buckets)]

    def whole(self) -> Bucket:
        total = Bucket(self._keys)
        for bucket in self._buckets.values():
            total.absorb(bucket)
        return total


class Summary:
    """A track for each GPU, and the latest `limit` records of each list. `left_out` counts the earlier ones."""

    def __init__(self, records: Iterable[Record], metrics: Sequence[Metric], points: int, limit: int) -> None:
        keys = [metric.key for metric in metrics if metric in NUMBERS]
        lists = {"xid": "events", "ecc": "events", "process": "processes", "note": "notes", "job": "jobs"}
        self.latest: dict[str, deque[Record]] = {name: deque(maxlen=limit) for name in lists.values()}
        self.left_out = dict.fromkeys(self.latest, 0)
        tracks: dict[str, Track] = {}
        for entry in records:
            uuid = entry.get("uuid")
            if uuid:
                if uuid not in tracks:
                    tracks[uuid] = Track(keys, points)
                tracks[uuid].add(entry)
            name = lists.get(entry["kind"])
            if name:
                if len(self.latest[name]) == limit:
                    self.left_out[name] += 1
                self.latest[name].append(entry)
        self.tracks = dict(sorted(tracks.items(), key=lambda item: item[1].index or 0))
