"""A job's request for a clock, as in --comment="run 4; gpufreq=1200". The comment is its user's text."""

from __future__ import annotations

import re

from .._base.errors import Invalid
from .._base.values import quoted

_FLAGS = re.ASCII | re.IGNORECASE
# A comma ends the word unless a digit follows, so that 900,1200 and 1,200 are refused and not read in part.
_WORD = re.compile(r"(?<![^\s,;])gpufreq\s*[=:](?:[^\s,;]|,(?=[0-9]))*", _FLAGS)
_CLOCKS = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?(?:mhz)?", _FLAGS)


def clock_range(text: str) -> tuple[int, int] | None:
    """From 1200 or 900-1200, in MHz."""
    match = _CLOCKS.fullmatch(text)
    if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
        return None
    return int(match[1]), int(match[2] or match[1])


def requested(comment: str) -> tuple[int, int] | None:
    """None where the comment does not ask. Raises Invalid."""
    words = _WORD.findall(comment)
    if not words:
        return None
    if len(words) > 1:
        raise Invalid(f"The comment has gpufreq {len(words)} times. Give it once.")
    key, _, value = words[0].partition("=")
    clocks = clock_range(value) if key.lower() == "gpufreq" else None
    if clocks is None:
        raise Invalid(
            f"The comment has {quoted(words[0])}. Allowed: whole MHz without spaces, as gpufreq=1200, or a range "
            "with the lowest first, as gpufreq=900-1200."
        )
    return clocks


def show(clocks: tuple[int, int] | list[int]) -> str:
    return f"{clocks[0]} MHz" if clocks[0] == clocks[1] else f"{clocks[0]}-{clocks[1]} MHz"
