"""A GPU's CPU affinity as Cores= wants it: Slurm's own core numbers, over whole sockets."""

from __future__ import annotations

import re
from typing import Any, Mapping

from ..._base.cpu import format_ranges

MAX_CPU = 1 << 16


def _numbers(text: Any) -> set[int]:
    """The CPUs in a kernel list, and none where that is no list."""
    found: set[int] = set()
    for piece in str(text).split(","):
        match = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", piece.strip())
        if not match or int(match[2] or match[1]) > MAX_CPU:
            return set()
        found.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return found


def cores(affinity: Any, cpu: Mapping[str, Any] | None, sockets: int | None, per_socket: int | None) -> str | None:
    """None when unsure, since a wrong value invalidates the node. `sockets` and `per_socket` are slurm.conf's."""
    rows = sorted((cpu or {}).get("sockets") or [], key=lambda row: row["id"])
    members = [_numbers(row["cpus"]) for row in rows]
    near = _numbers(affinity)
    if not near or not rows or not all(members) or not near <= set().union(*members):
        return None
    size = rows[0]["cores"]
    if any(row["cores"] != size for row in rows) or sockets not in (None, len(rows)) or per_socket not in (None, size):
        return None
    # Slurm counts sockets by their lowest CPU with hwloc, and by their id without.
    if members != sorted(members, key=min):
        return None
    return format_ranges(
        place * size + core for place, cpus in enumerate(members) if cpus & near for core in range(size)
    )
