"""Where the instances of a layout go. Pure: it is solved before anything is created."""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple

from ..._base.errors import Invalid


class Profile(NamedTuple):
    name: str
    id: int
    slices: int
    most: int
    starts: tuple[int, ...]
    size: int


class Slot(NamedTuple):
    profile: str
    start: int


def describe(profiles: dict[str, Profile]) -> str:
    return ", ".join(f"{profile.name} (at most {profile.most})" for profile in profiles.values())


def place(
    layout: dict[str, int], profiles: dict[str, Profile], existing: list[Slot], users: dict[Slot, list[str]]
) -> list[Slot]:
    """The placement that keeps every busy instance, and as many of the others as it can."""
    for name in layout:
        if name not in profiles:
            raise Invalid(f"mig: this board has no profile {name}. It has: {describe(profiles)}.")
    largest_first = sorted(((profiles[name], count) for name, count in layout.items()), key=lambda one: -one[0].size)
    best = max(
        _placements(largest_first, 0),
        key=lambda slots: (len(users.keys() & slots), len(set(existing) & set(slots))),
        default=None,
    )
    if best is None:
        asked = ", ".join(f"{count} x {name}" for name, count in layout.items())
        raise Invalid(f"mig: {asked} does not fit on this board. It has: {describe(profiles)}.")
    refuse_if_busy({slot: names for slot, names in users.items() if slot not in best})
    return sorted(best)


def refuse_if_busy(doomed: dict[Slot, list[str]]) -> None:
    if doomed:
        busy = "; ".join(f"{slot.profile} by {', '.join(names)}" for slot, names in doomed.items())
        raise Invalid(
            f"mig: the change would destroy instances that are in use: {busy}. Let these processes end first."
        )


def _placements(wanted: list[tuple[Profile, int]], taken: int) -> Iterator[list[Slot]]:
    """Every way to place what is wanted beside `taken`, a bit mask of memory slices."""
    if not wanted:
        yield []
        return
    (profile, count), rest = wanted[0], wanted[1:]
    if count > profile.most:
        return
    for starts in itertools.combinations(profile.starts, count):
        used = taken
        for start in starts:
            mask = ((1 << profile.size) - 1) << start
            if used & mask:
                break
            used |= mask
        else:
            for others in _placements(rest, used):
                yield [*(Slot(profile.name, start) for start in starts), *others]
