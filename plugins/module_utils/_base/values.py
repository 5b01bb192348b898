"""Values as people type them in YAML, on a command line or into a survey."""

from __future__ import annotations

import math
import re
from typing import Any, Iterable, Mapping

from .errors import Invalid

_TRUE = ("true", "yes", "y", "on", "1", "enabled", "enable")
_FALSE = ("false", "no", "n", "off", "0", "disabled", "disable")


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def as_keyword(value: Any) -> str:
    """A value as a keyword: "Exclusive Process" gives "exclusive_process"."""
    return re.sub(r"[\s-]+", "_", str(value).strip().lower())


def quoted(value: Any) -> str:
    """A user's value, quoted and cut to a length that suits a message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def listed(items: Iterable[str], separator: str = ", ", most: int = 12) -> str:
    """Items for a message, which stays short however many there are."""
    texts = list(items)
    return separator.join(texts[:most]) + (f"{separator}and {len(texts) - most} more" if len(texts) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def boolean(value: Any) -> bool | None:
    """True or False for any usual spelling, else None."""
    text = str(value).strip().lower()
    return True if text in _TRUE else False if text in _FALSE else None


def number(value: Any, unit: str = "") -> float | None:
    """A finite, non-negative number that may be followed by its unit (a pattern), else None."""
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return None
    match = re.fullmatch(rf"([0-9]+(?:\.[0-9]*)?)\s*(?:{unit})?", str(value).strip(), re.IGNORECASE)
    return float(match[1]) if match and math.isfinite(float(match[1])) else None


def did_you_mean(name: Any, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name; empty when none is near."""
    import difflib  # Only an error pays for this import.

    by_lower = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""


def check_keys(mapping: Mapping[Any, Any], known: Iterable[str], where: str) -> None:
    allowed = list(known)
    for key in mapping:
        if key not in allowed:
            raise Invalid(
                f"{where} has the unknown key {quoted(key)}.{did_you_mean(key, allowed)} Allowed: {', '.join(allowed)}."
            )


def parse_boolean(value: Any, name: str, default: bool | None = None) -> bool:
    """Here and below, a blank value gives the default, and is refused where there is none."""
    found = default if is_blank(value) else boolean(value)
    if found is None:
        raise Invalid(f"{name} is {quoted(value)}. Allowed: true or false.")
    return found


def parse_whole_number(
    value: Any, name: str, least: int = 0, most: int | None = None, default: int | None = None, unit: str = ""
) -> int:
    found = default if is_blank(value) else number(value, unit)
    if found is None or found % 1 or found < least or (most is not None and found > most):
        end = "up" if most is None else f"to {most}"
        raise Invalid(f"{name} is {quoted(value)}. Allowed: a whole number from {least} {end}.")
    return int(found)


def parse_choice(value: Any, name: str, allowed: Iterable[str], default: str | None = None) -> str:
    """The choice as `allowed` spells it. Letter case does not count, nor a hyphen or space for an underscore."""
    by_keyword = {as_keyword(choice): choice for choice in allowed}
    found = default if is_blank(value) else by_keyword.get(as_keyword(value))
    if found is None:
        choices = by_keyword.values()
        raise Invalid(f"{name} is {quoted(value)}.{did_you_mean(value, choices)} Allowed: {', '.join(choices)}.")
    return found
