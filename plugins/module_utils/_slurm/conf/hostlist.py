"""Slurm's host ranges: gpu[01-04,07],rack[1-2]n[1-8]."""

from __future__ import annotations

import itertools
import re
from typing import Iterable

from ..._base.errors import Invalid
from ..._base.values import quoted

MAX_NAMES = 1 << 18
MAX_NAME_LENGTH = 255

_TOKEN = re.compile(r"\[([^\[\]]*)\]|([,\s]+)|([^\[\],\s]+)|(.)")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def expand(expression: str) -> list[str]:
    """The names in a host range, in order."""
    names: list[str] = []
    parts: list[list[str]] = []
    count, length = 1, 0
    for token in _TOKEN.finditer(expression + ","):
        ranges, separator, literal, stray = token.groups()
        if stray:
            raise Invalid(f"The host range {quoted(expression)} has an unmatched {stray!r}. Write it like gpu[01-04].")
        if not separator:
            parts.append([literal] if literal else _numbers(ranges, expression))
            count *= len(parts[-1])
            length += len(parts[-1][-1])
            if len(names) + count > MAX_NAMES:
                raise _too_wide(expression)
            if length > MAX_NAME_LENGTH:
                raise Invalid(f"A name in {quoted(expression)} is longer than {MAX_NAME_LENGTH} characters.")
        elif parts:
            names += map("".join, itertools.product(*parts))
            parts, count, length = [], 1, 0
    return names


def _numbers(ranges: str, expression: str) -> list[str]:
    numbers: list[str] = []
    for piece in ranges.split(","):
        match = _RANGE.fullmatch(piece.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise Invalid(
                f"The host range {quoted(expression)} has {quoted(piece)} in its brackets. "
                "Allowed: numbers and rising ranges, as in gpu[01-04,07]."
            )
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        if len(numbers) + len(span) > MAX_NAMES:
            raise _too_wide(expression)
        numbers += (str(number).zfill(len(match[1])) for number in span)
    return numbers


def _too_wide(expression: str) -> Invalid:
    return Invalid(f"The host range {quoted(expression)} has more than the limit of {MAX_NAMES} names.")


def compress(names: Iterable[str]) -> str:
    """A host range that expands to these names, in the same order."""
    pieces = []
    for (prefix, numbered), group in itertools.groupby(map(_split, names), lambda name: (name[0], bool(name[1]))):
        numbers = [digits for _, digits in group]
        if numbered and len(numbers) > 1:
            pieces.append(f"{prefix}[{_ranges(numbers)}]")
        else:
            pieces += (prefix + digits for digits in numbers)
    return ",".join(pieces)


def host_range(names: Iterable[str]) -> str:
    """As `compress`, for names whose order does not count."""
    return compress(sorted(names, key=natural))


def natural(name: str) -> tuple[str, int, str]:
    """A sort key that puts gpu9 before gpu10."""
    prefix, digits = _split(name)
    return prefix, len(digits), digits


def _split(name: str) -> tuple[str, str]:
    prefix = name.rstrip("0123456789")
    return (prefix, name[len(prefix) :]) if len(name) - len(prefix) <= 9 else (name, "")


def _ranges(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for digits in numbers:
        if runs and digits == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1] = digits
        else:
            runs.append([digits, digits])
    return ",".join(low if low == high else f"{low}-{high}" for low, high in runs)
