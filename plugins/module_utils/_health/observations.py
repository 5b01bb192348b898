"""What earlier examinations of this boot saw. A counter counts by its rise, and a state by how long it has lasted."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from .._base.errors import Damaged
from .._base.store import Document

HOUR = 3600.0
_BETWEEN_SNAPSHOTS = 300.0

# Times are on the monotonic clock, which all processes of a boot share and nobody sets.
OBSERVATIONS = Document("health.json", False, snapshots=list, notes=dict)
LAST_RESET = Document("last_reset.json", False, time=float)


class Rise(NamedTuple):
    amount: int
    seconds: float

    @property
    def per_hour(self) -> float:
        """Never more than the amount, or one error between two checks would be a high rate."""
        return self.amount * HOUR / max(self.seconds, HOUR)

    def __str__(self) -> str:
        return f"{self.amount} in {max(round(self.seconds / 60), 1)} min"


class Observations:
    """`notes` holds whatever plain data a check wants to find again."""

    def __init__(self, snapshots: list[Any] | None = None, notes: dict[str, Any] | None = None) -> None:
        self.notes = notes or {}
        self._snapshots: list[tuple[float, dict[str, int]]] = snapshots or []
        self._counters: dict[str, int] = {}

    def rise(self, key: str, value: int) -> Rise | None:
        """Over the last hour, or since the last reading before that. None at the first reading and after a reset."""
        now = time.monotonic()
        self._counters[key] = value
        readings = [(moment, counters[key]) for moment, counters in self._snapshots if key in counters]
        if not readings or value < readings[-1][1]:
            for _, counters in self._snapshots:
                counters.pop(key, None)
            return None
        moment, earlier = max((one for one in readings if now - one[0] >= HOUR), default=readings[0])
        return Rise(value - earlier, now - moment)

    def save(self) -> None:
        now, snapshots = time.monotonic(), self._snapshots
        if snapshots and now - snapshots[-1][0] < _BETWEEN_SNAPSHOTS:
            snapshots[-1] = (snapshots[-1][0], {**self._counters, **snapshots[-1][1]})
        else:
            snapshots.append((now, self._counters))
        old = sum(1 for moment, _ in snapshots if now - moment >= HOUR)
        OBSERVATIONS.save({"snapshots": [list(one) for one in snapshots[max(old - 1, 0) :]], "notes": self.notes})


def load() -> Observations:
    document = OBSERVATIONS.load() or {"snapshots": [], "notes": {}}
    if not all(isinstance(one, list) and list(map(type, one)) == [float, dict] for one in document["snapshots"]):
        raise Damaged(f"{OBSERVATIONS.path} is damaged: a snapshot is not a time and its counters.")
    return Observations(document["snapshots"], document["notes"])


def note_reset() -> None:
    """Starts the grace period anew. NVML does not tell that a GPU was reset."""
    LAST_RESET.save({"time": time.monotonic()})
