"""What a repair has found and tried so far. A case lasts as long as the node's record of being out of service."""

from __future__ import annotations

import time
from typing import Any, NamedTuple, Sequence, TypedDict

from .._base.durations import DAY
from .._base.errors import Damaged
from .._base.maintenance_record import Record
from .._base.store import Document
from .._health import ledger
from .ladder import Attempt, History

OWNER = "repair"

CASE = Document("repair.json", True, since=str, attempts=list, suspects=list, to_swap=list)
# A restart voids this one, which is how a later step knows that the node has had one.
_THIS_BOOT = Document("repair_boot.json", False, since=str, has_reset=bool)


class Suspect(TypedDict):
    uuid: str
    index: int | None
    serial: str | None
    pci_bus_id: str | None


class Case(NamedTuple):
    """`since` is the record's, and ties the two together."""

    since: str = ""
    attempts: Sequence[Attempt] = ()
    # The attempts before this one were made on a board that has gone.
    first_attempt: int = 0
    # A restart that was asked for, and has not been seen yet.
    asked: Attempt | None = None
    suspects: Sequence[Suspect] = ()
    # The UUIDs of the boards that must leave before the node returns.
    to_swap: Sequence[str] = ()
    # A remedy has come since the last diagnostics, so that a test which failed before it says nothing any more.
    untested: bool = False
    # Why the last reset could not be had. A later run tries again.
    no_reset: str = ""


def load(record: Record | None) -> Case:
    """Raises FileError for a file that cannot be read."""
    stored = CASE.load()
    if not (record and stored and stored["since"] == record.since):
        return Case(record.since if record else "")
    case = Case(**{key: stored[key] for key in Case._fields if key in stored})
    attempts = [*case.attempts, *filter(None, [case.asked])]
    if not _all_have(attempts, Attempt) or not _all_have(case.suspects, Suspect):
        raise Damaged(f"{CASE.path} is damaged: an attempt or a suspect is incomplete. Repair or remove it.")
    return case


def _all_have(rows: Sequence[Any], shape: type) -> bool:
    return all(isinstance(row, dict) and row.keys() >= shape.__annotations__.keys() for row in rows)


def save(case: Case) -> None:
    CASE.save(case._asdict())


def ask_for_restart(case: Case, attempt: Attempt) -> None:
    note_boot(case, has_reset(case))
    save(case._replace(asked=attempt))


def restart_since(case: Case) -> Attempt | None:
    """The restart that was asked for, if it has happened."""
    return case.asked if case.asked and not _THIS_BOOT.load() else None


def note_boot(case: Case, has_reset: bool) -> None:
    _THIS_BOOT.save({"since": case.since, "has_reset": has_reset})


def has_reset(case: Case) -> bool:
    """Whether the last reset of this case and boot succeeded, so that the XIDs before its mark are dealt with."""
    stored = _THIS_BOOT.load()
    return bool(stored and stored["since"] == case.since and stored["has_reset"])


def with_attempt(case: Case, attempt: Attempt) -> Case:
    return case._replace(attempts=(*case.attempts, attempt), asked=None, untested=True)


def enter_attempt(case: Case, attempt: Attempt) -> Case:
    """In the ledger first: an interruption may count an attempt twice, and never forgets one."""
    with ledger.update() as book:
        for board in attempt["boards"]:
            book.add(board, ledger.REPAIR, attempt["remedy"], f"For the case of {case.since}.")
    case = with_attempt(case, attempt)
    save(case)
    return case


def history(case: Case, book: ledger.Ledger, days: int, unentered: Sequence[Attempt] = ()) -> History:
    events = [(uuid, event) for uuid, board in book.boards.items() for event in board["events"]]
    recent: list[Attempt] = [
        {"time": event["time"], "remedy": event["what"], "boards": [uuid]}
        for uuid, event in (*events, *((None, event) for event in book.node_events))
        if event["kind"] == ledger.REPAIR and event["time"] > time.time() - days * DAY
    ]
    return History(case.attempts[case.first_attempt :], [*recent, *unentered])
