"""The notation of the `mig` key."""

from __future__ import annotations

import collections
import re
from typing import Any

from ..._base.errors import Invalid
from ..._base.values import boolean, number, quoted

MAX_COUNT = 64
_PROFILE = re.compile(r"[0-9]+g\.[0-9]+gb(?:[+-][a-z.]+)*")
_ALLOWED = (
    "Allowed: false, true (on, with no instances), profiles with counts such as {3g.40gb: 1, 2g.20gb: 2}, "
    "or a list such as [3g.40gb, 3g.40gb]."
)


def profile_name(text: Any) -> str:
    """A profile's name as a policy has it. The driver puts "MIG" before it, and the product's name on a device."""
    return str(text).strip().lower().rpartition("mig ")[2]


def parse_layout(raw: Any, where: str = "mig") -> dict[str, int] | None:
    """None for MIG off, else the count of each profile."""
    if isinstance(raw, str) and _PROFILE.match(profile_name(raw.split(",")[0])):
        raw = raw.split(",")
    if isinstance(raw, (list, tuple)):
        raw = collections.Counter(map(profile_name, raw))
    if not isinstance(raw, dict):
        state = boolean(raw)
        if state is None:
            raise Invalid(f"{where} {quoted(raw)} is not a layout. {_ALLOWED}")
        return {} if state else None
    layout: dict[str, int] = {}
    for key, value in raw.items():
        name, count = profile_name(key), number(value)
        if not _PROFILE.fullmatch(name):
            raise Invalid(f"{where} has {quoted(key)}, which is not the name of a MIG profile. {_ALLOWED}")
        if count is None or not count.is_integer() or count > MAX_COUNT:
            raise Invalid(f"{where} has the count {quoted(value)} for {name}. Allowed: a whole number, 0-{MAX_COUNT}.")
        if name in layout:
            raise Invalid(f"{where} names the profile {name} twice. Give each profile one count.")
        layout[name] = int(count)
    return {name: count for name, count in layout.items() if count}
