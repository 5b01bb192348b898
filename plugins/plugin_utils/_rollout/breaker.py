"""Whether so many nodes fail at once that their GPUs are unlikely to be the cause. Everything here is pure."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Iterable, Mapping, Sequence

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import as_keyword, is_blank, number, quoted

DEFAULT = "20%"
# In a small fleet, a few real faults are a large share.
ALWAYS_ALLOWED = 3
_MOST_TRAITS = 6


def parse(value: Any, hosts: int) -> float:
    """How many hosts may newly fail."""
    value = DEFAULT if is_blank(value) else value
    if as_keyword(value) in ("off", "false"):
        return math.inf
    found, is_share = number(value, "%"), str(value).strip().endswith("%")
    if found is None or (found > 100 if is_share else found % 1):
        raise Invalid(f"gpufleet_repair_breaker is {quoted(value)}. Allowed: a share such as 20%, a count, or off.")
    return max(int(found * hosts / 100), ALWAYS_ALLOWED) if is_share else int(found)


def shared(traits: Mapping[str, Iterable[str]], failing: Sequence[str]) -> list[str]:
    """What most failing hosts have, and most others lack. `traits` has those of every host."""
    others = traits.keys() - set(failing)
    sick, well = (Counter(trait for name in names for trait in traits[name]) for names in (failing, others))
    telling = [
        trait
        for trait, count in sorted(sick.items(), key=lambda item: (well[item[0]] - item[1], item[0]))
        if count * 2 > len(failing) and well[trait] * 2 <= len(others)
    ]
    return [
        f"{trait} ({sick[trait]} of the {len(failing)}, and {well[trait]} of the {len(others)} others)"
        for trait in telling[:_MOST_TRAITS]
    ]
