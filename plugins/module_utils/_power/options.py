"""A cap and its duration, as people type them."""

from __future__ import annotations

import contextlib
from typing import Any

from .._base.durations import DAY, span, with_unit
from .._base.errors import Invalid
from .._base.values import as_keyword, is_blank, number, quoted
from .._policy.power_records import Cap
from .._policy.settings.power import IMPLAUSIBLE_WATTS, DesiredPower, parse_power

LONGEST_CAP = 366 * DAY


def is_off(raw: Any) -> bool:
    return as_keyword(raw) in ("off", "false")  # YAML makes off false.


def parse_cap(raw: Any, what: str = "limit") -> Cap | None:
    """None for off."""
    if is_off(raw):
        return None
    text = str(raw).strip()
    reduction = number(text[1:], "%") if text.startswith(("-", "\N{MINUS SIGN}")) and text.endswith("%") else None
    if reduction and reduction < 100:
        return Cap(DesiredPower("%", 100 - reduction), reduction)
    with contextlib.suppress(Invalid):
        limit = parse_power(raw, what)
        most = {"W": IMPLAUSIBLE_WATTS - 1, "%": 100}.get(limit.unit, 0)
        if limit.unit == "min" or 0 < limit.amount <= most:
            return Cap(limit)
    raise Invalid(
        f"{what} {quoted(raw)} is no power cap. Allowed: watts above 0 and below {IMPLAUSIBLE_WATTS} (250), a share of "
        'the default limit up to 100% ("70%"), a reduction of each GPU\'s own limit by less than 100% ("-20%"), '
        "min, off."
    )


def percentage_hint(amount: float) -> str:
    """For a cap in watts that is below every board's minimum."""
    meant = amount * 100 if amount <= 1 else amount
    example = f"{meant:.12g}%" if meant <= 100 else "80%"
    return (
        f"{amount:.12g} W is below every board's minimum, so the GPUs are at their minimums. "
        f"Did you mean a percentage, such as {example}?"
    )


def parse_duration(raw: Any, what: str = "duration") -> float | None:
    """Seconds. A bare number is refused, since a guess at its unit could end an emergency cap early."""
    if is_blank(raw):
        return None
    seconds = with_unit(raw)
    if seconds is None or not 1 <= seconds <= LONGEST_CAP:
        raise Invalid(
            f"{what} {quoted(raw)} is not allowed. Allowed: a number with s, m, h or d, such as 90m or 2h, "
            f"from 1s to {span(LONGEST_CAP)}."
        )
    return seconds
