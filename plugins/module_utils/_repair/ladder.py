"""Which remedy comes next for a node's faults. Everything here is pure."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Sequence, TypedDict

from .._base.durations import DAY, span
from .._base.values import counted
from .._health.findings import NONE, REBOOT, REPLACE, RESET

if TYPE_CHECKING:
    from .._health.findings import Finding

POWER_CYCLE, QUARANTINE = "power_cycle", "quarantine"
RESTARTS = (REBOOT, POWER_CYCLE)
REMEDIES = (RESET, *RESTARTS)
_LIGHTEST_FIRST = (NONE, *REMEDIES, QUARANTINE)


class Attempt(TypedDict):
    """A remedy that was carried out. `boards` has the UUIDs that it was for, and None for a fault of the node."""

    time: float
    remedy: str
    boards: list[str | None]


class Limits(NamedTuple):
    """How often a board may have each remedy within `days`. A power cycle counts as a reboot."""

    resets: int = 2
    reboots: int = 2
    days: int = 3
    has_power_cycle: bool = False


class Choice(NamedTuple):
    """`faults` are those that call for the remedy. With `needs_swap`, only another board ends the quarantine."""

    remedy: str
    why: str = ""
    needs_swap: bool = False
    faults: Sequence[Finding] = ()


class History(NamedTuple):
    """`tried` are this case's attempts, and `recent` all those within the limits' days."""

    tried: Sequence[Attempt] = ()
    recent: Sequence[Attempt] = ()


def choose(faults: Sequence[Finding], history: History, limits: Limits, no_reset: str = "") -> Choice:
    """The lightest remedy that fits every fault. `no_reset` says why a reset cannot be had, if so."""
    rungs = [(_rung(fault, history, limits, no_reset), fault) for fault in faults]
    if not rungs:
        return Choice(NONE)
    top = max((choice for choice, _ in rungs), key=_weight)
    # A reboot is for the faults that a reset would have cured too.
    fitting = [
        fault
        for choice, fault in rungs
        if _weight(choice) == _weight(top) or (top.remedy in RESTARTS and choice.remedy != NONE)
    ]
    return top._replace(faults=fitting)


def _weight(choice: Choice) -> tuple[int, bool]:
    return _LIGHTEST_FIRST.index(choice.remedy), choice.needs_swap


def _rung(fault: Finding, history: History, limits: Limits, no_reset: str) -> Choice:
    board, window = fault["uuid"], span(limits.days * DAY)
    if fault["remedy"] == REPLACE:
        return Choice(QUARANTINE, "no remedy mends this", bool(board))
    if fault["remedy"] == NONE:
        # An XID is an event. The reset or reboot for another fault would wipe it out, and leave its cause.
        return Choice(NONE if fault["code"] is None else QUARANTINE, "no reset or reboot helps")
    reboots = _count(history.recent, board, RESTARTS)
    if reboots >= limits.reboots:
        return Choice(QUARANTINE, f"the fault came back after {counted(reboots, 'reboot')} in {window}", bool(board))
    why = ""
    if fault["remedy"] == RESET:
        resets = _count(history.recent, board, [RESET])
        if _count(history.tried, board, REMEDIES):
            why = "a reset did not cure it"
        elif resets >= limits.resets:
            why = f"the fault came back after {counted(resets, 'reset')} in {window}"
        else:
            why = no_reset
        if not why:
            return Choice(RESET)
    # These serve the whole node, so each is tried once in a case, whichever board it was for.
    taken = [attempt["remedy"] for attempt in history.tried]
    if REBOOT not in taken:
        return Choice(REBOOT, why)
    if POWER_CYCLE not in taken and limits.has_power_cycle:
        return Choice(POWER_CYCLE, "a reboot did not cure it")
    return Choice(QUARANTINE, f"{in_words(taken)} did not cure it", bool(board))


def _count(attempts: Sequence[Attempt], board: str | None, remedies: Sequence[str]) -> int:
    return sum(attempt["remedy"] in remedies and board in attempt["boards"] for attempt in attempts)


def in_words(remedies: Sequence[str]) -> str:
    """As in "a reset and a reboot"."""
    *others, last = (f"a {remedy.replace('_', ' ')}" for remedy in dict.fromkeys(remedies))
    return f"{', '.join(others)} and {last}" if others else last
