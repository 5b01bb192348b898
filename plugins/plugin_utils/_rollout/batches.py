"""The order of a rollout's hosts, and where one batch ends and the next begins."""

from __future__ import annotations

import math
from typing import Collection, Mapping, Sequence


def in_order(idle_at: Mapping[str, float | None], out: Collection[str]) -> list[str]:
    """Idle hosts first, then by when their jobs end. Among equals, those that are out already, as they make room."""

    def key(name: str) -> tuple[float, bool]:
        when = idle_at[name]
        return math.inf if when is None else when, name not in out

    return sorted(idle_at, key=key)


def split(
    names: Sequence[str],
    sizes: Sequence[int],
    to_drain: Collection[str] = (),
    out: Collection[str] = (),
    limit: float = math.inf,
) -> list[list[str]]:
    """No batch has more hosts to drain than the limit leaves room for, if each batch before it returns its own."""
    batches: list[list[str]] = []
    still_out = set(out)
    places, room = 0, limit
    for name in names:
        if not places or (name in to_drain and not room):
            still_out.difference_update(batches[-1] if batches else ())
            places = sizes[min(len(batches), len(sizes) - 1)]
            # Without any room, small batches would only make the refusals slower.
            room = limit - len(still_out) if limit > len(still_out) else math.inf
            batches.append([])
        batches[-1].append(name)
        places -= 1
        if name in to_drain:
            room -= 1
    return batches
