"""Moments as people type them. A time without a zone is local."""

from __future__ import annotations

import datetime
import re
import time
from typing import Any, NamedTuple

from .._base.durations import DAY, with_unit
from .._base.errors import Invalid
from .._base.values import is_blank, number, quoted

_MOMENT = re.compile(
    r"(?:(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2}|today|yesterday)[t ]*)?"
    r"(?:(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))? *"
    r"(?P<zone>z|utc|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_ALLOWED = (
    'Allowed: now, an age (90m, 2h, 7d), "22:00", "yesterday 22:00", 2026-03-01, "2026-03-01 22:00", '
    "2026-03-01T22:00:00+01:00, or seconds since 1970."
)
_LATEST = 4e9


class Window(NamedTuple):
    """From `begin` to `end` inclusive, in seconds since 1970."""

    begin: float
    end: float


ALWAYS = Window(0, _LATEST)


def window(begin: Any, end: Any, names: tuple[str, str], now: float | None = None) -> Window:
    """By default it ends now and is a day long. A bare time of day begins at its last turn, and ends at its next."""
    now = time.time() if now is None else now
    first = None if is_blank(begin) else _moment(begin, names[0], now)
    last = now if is_blank(end) else _moment(end, names[1], now, after=first, whole_day=True)
    chosen = Window(max(last - DAY, 0) if first is None else first, last)
    if chosen.begin > chosen.end:
        raise Invalid(f"{names[0]} ({iso(chosen.begin)}) is later than {names[1]} ({iso(chosen.end)}).")
    return chosen


def _moment(raw: Any, where: str, now: float, after: float | None = None, whole_day: bool = False) -> float:
    text = str(raw).strip().lower()
    age = 0.0 if text == "now" else with_unit(re.sub(r"^-| ago$", "", text))
    if age is not None:
        return max(now - age, 0)
    epoch = number(text.lstrip("@"))
    if epoch is not None and 1e9 <= epoch <= _LATEST:
        return epoch
    match = _MOMENT.fullmatch(text)
    if not match:
        hint = " A number needs a unit, and YAML reads an unquoted 22:00 as one." if epoch is not None else ""
        raise Invalid(f"{where} {quoted(raw)} is not a time.{hint} {_ALLOWED}")
    try:
        moment = _on_the_calendar(match, now, after, whole_day)
    except (ValueError, OverflowError) as error:
        raise Invalid(f"{where} {quoted(raw)} is not a time: {error}. {_ALLOWED}") from error
    return min(max(moment, 0), _LATEST)


def _on_the_calendar(match: re.Match[str], now: float, after: float | None, whole_day: bool) -> float:
    def on(day: datetime.date) -> float:
        second = float(match["second"] or 0)
        clock = datetime.time(int(match["hour"] or 0), int(match["minute"] or 0), int(second), 0, _zone(match["zone"]))
        return datetime.datetime.combine(day, clock).timestamp() + second % 1

    one = datetime.timedelta(days=1)
    today = datetime.date.fromtimestamp(now)
    if match["date"]:
        day = {"today": today, "yesterday": today - one}.get(match["date"]) or datetime.date.fromisoformat(
            match["date"]
        )
        return on(day + one) - 0.001 if whole_day and not match["hour"] else on(day)
    near = today if after is None else datetime.date.fromtimestamp(after)
    turns = [on(near + one * offset) for offset in range(-2, 3)]
    return max(turn for turn in turns if turn <= now) if after is None else min(turn for turn in turns if turn >= after)


def _zone(text: str | None) -> datetime.tzinfo | None:
    if text is None:
        return None
    if text in ("z", "utc"):
        return datetime.timezone.utc
    return datetime.datetime.strptime(text.replace(":", "").ljust(5, "0"), "%z").tzinfo


def iso(moment: float) -> str:
    local = datetime.datetime.fromtimestamp(moment, datetime.timezone.utc).astimezone()
    return local.isoformat(timespec="milliseconds")


def local(moment: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(form, time.localtime(moment))


def utc_day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))
