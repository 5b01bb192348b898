"""Shares budgets among GPUs. It is pure, and all figures are milliwatts."""

from __future__ import annotations

import heapq
import math
from typing import Mapping, NamedTuple, Sequence

_STEP = 1000  # Shares are whole watts, where the minimum or the request does not set them.


class Claim(NamedTuple):
    """A GPU: its board's minimum, the limit that it would have without a budget, and the groups that it is in."""

    minimum: int
    request: int
    groups: Sequence[str]


def share(claims: Sequence[Claim], budgets: Mapping[str, int]) -> list[int]:
    """Each claim's share. The minimums of each group must fit in its budget.

    All GPUs rise together from nothing to their requests, at one level, which is a fraction of each request. A GPU
    waits at its minimum until the level passes that. When a group is full its GPUs stop, and the others go on.
    """
    groups = _Groups(claims, budgets)
    shares: dict[int, int] = {}
    waiting = sorted(range(len(claims)), key=lambda one: claims[one].minimum / claims[one].request, reverse=True)
    rising = set()
    while True:
        level, name = groups.next_to_fill()
        if waiting and claims[waiting[-1]].minimum <= min(level, 1) * claims[waiting[-1]].request:
            one = waiting.pop()
            if one not in shares:
                rising.add(one)
                groups.move(claims[one], fixed=-claims[one].minimum, slope=claims[one].request)
        elif level >= 1:
            return [shares.get(one, claim.request) for one, claim in enumerate(claims)]
        else:
            for one in (one for one in groups.members[name] if one not in shares):
                claim = claims[one]
                shares[one] = claim.minimum
                if one in rising:
                    # The last term keeps a level that is a hair short, as a float, from costing a whole watt.
                    shares[one] = max(claim.minimum, int(level * claim.request + 1e-6) // _STEP * _STEP)
                    groups.move(claim, fixed=shares[one], slope=-claim.request)


class _Groups:
    """At a level, a group draws `fixed + level * slope`: the GPUs that stand still, and those that rise."""

    def __init__(self, claims: Sequence[Claim], budgets: Mapping[str, int]) -> None:
        self.members: dict[str, list[int]] = {name: [] for name in budgets}
        self._budgets = budgets
        self._fixed = dict.fromkeys(budgets, 0)
        self._slope = dict.fromkeys(budgets, 0)
        self._heap: list[tuple[float, str]] = []
        self._moved: set[str] = set()
        for one, claim in enumerate(claims):
            for name in claim.groups:
                self.members[name].append(one)
                self._fixed[name] += claim.minimum

    def move(self, claim: Claim, fixed: int, slope: int) -> None:
        for name in claim.groups:
            self._fixed[name] += fixed
            self._slope[name] += slope
        self._moved.update(claim.groups)

    def next_to_fill(self) -> tuple[float, str]:
        while self._moved:
            name = self._moved.pop()
            heapq.heappush(self._heap, (self._full_at(name), name))
        while self._heap and self._heap[0][0] != self._full_at(self._heap[0][1]):
            heapq.heappop(self._heap)  # The group has moved since.
        return self._heap[0] if self._heap else (math.inf, "")

    def _full_at(self, name: str) -> float:
        slope = self._slope[name]
        return (self._budgets[name] - self._fixed[name]) / slope if slope else math.inf
