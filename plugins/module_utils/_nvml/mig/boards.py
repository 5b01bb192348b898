"""The MIG profiles of well-known boards, which the driver may hide until MIG is on."""

from __future__ import annotations

import re

from ..._base.errors import Invalid
from .placement import Profile, place

# Compute slices, most instances, first memory slices, and the memory slices that one instance takes.
_SEVEN_SLICES = (
    (1, 7, (0, 1, 2, 3, 4, 5, 6), 1),
    (1, 4, (0, 2, 4, 6), 2),
    (2, 3, (0, 2, 4), 2),
    (3, 2, (0, 4), 4),
    (4, 1, (0,), 4),
    (7, 1, (0,), 8),
)
_FOUR_SLICES = ((1, 4, (0, 1, 2, 3), 1), (2, 2, (0, 2), 2), (4, 1, (0,), 4))
_BOARDS = {
    r"A[18]00[- ].*40GB.*": "1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb",
    r"[AH][18]00[- ].*80GB.*|H100 PCIe": "1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb",
    r"H[18]00 NVL": "1g.12gb 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb",
    r"H200( NVL)?": "1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb",
    r"B200": "1g.23gb 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb",
    r"GB200": "1g.23gb 1g.47gb 2g.47gb 3g.93gb 4g.93gb 7g.186gb",
    r"A30": "1g.6gb 2g.12gb 4g.24gb",
}


def known_profiles(board: str | None) -> dict[str, Profile]:
    """Empty for a board that is not listed. Variants such as 1g.10gb+me are left out, and the ids mean nothing."""
    for pattern, listed in _BOARDS.items():
        if re.fullmatch(f"(NVIDIA )?({pattern})", board or ""):
            names = listed.split()
            shapes = _FOUR_SLICES if len(names) == len(_FOUR_SLICES) else _SEVEN_SLICES
            return {name: Profile(name, 0, *shape) for name, shape in zip(names, shapes)}
    return {}


def why_impossible(layout: dict[str, int], board: str | None) -> str | None:
    """A variant takes the room of the profile that it is named after."""
    profiles = known_profiles(board)
    plain: dict[str, int] = {}
    for name, count in layout.items():
        base = re.split(r"[+-]", name)[0]
        plain[base] = plain.get(base, 0) + count
    try:
        if profiles:
            place(plain, profiles, [], {})
    except Invalid as error:
        return error.message
    return None
