"""What the ledger says of a host's last weeks."""

from __future__ import annotations

import time
from typing import TypedDict

from .._base.durations import DAY, timestamp
from .._base.errors import FileError
from .._health import ledger

DAYS = 30


class Repair(TypedDict):
    """`serial` and `uuid` are None for a fault of no one board."""

    time: str
    remedy: str
    serial: str | None
    uuid: str | None


class FailedBoard(TypedDict):
    """Faults that showed together are one failure. `last` is the newest fault."""

    uuid: str
    serial: str | None
    name: str | None
    present: bool
    failures: int
    repairs: int
    last: str
    last_time: str


class Past(TypedDict):
    repairs: list[Repair]
    failed_boards: list[FailedBoard]


def past() -> Past:
    try:
        book = ledger.load()
    except FileError:  # Health reports it.
        book = ledger.Ledger()
    repairs = [_repair(event, None) for event in _recent(book.node_events, ledger.REPAIR)]
    boards: list[FailedBoard] = []
    for board in book.boards.values():
        faults, remedies = (_recent(board["events"], kind) for kind in (ledger.FAULT, ledger.REPAIR))
        repairs += [_repair(event, board) for event in (*remedies, *_recent(board["events"], ledger.REMOVED))]
        if faults:
            boards.append(
                FailedBoard(
                    uuid=board["uuid"],
                    serial=board["serial"],
                    name=board["name"],
                    present=board["present"],
                    failures=len({fault["episode"] for fault in faults}),
                    repairs=len(remedies),
                    last=f"{faults[-1]['what']} {faults[-1]['code'] or ''}".strip(),
                    last_time=timestamp(faults[-1]["time"]),
                )
            )
    return {"repairs": sorted(repairs, key=lambda repair: repair["time"]), "failed_boards": boards}


def _recent(events: list[ledger.Event], kind: str) -> list[ledger.Event]:
    return [event for event in events if event["kind"] == kind and event["time"] > time.time() - DAYS * DAY]


def _repair(event: ledger.Event, board: ledger.Board | None) -> Repair:
    serial, uuid = (board["serial"], board["uuid"]) if board else (None, None)
    return Repair(time=timestamp(event["time"]), remedy=event["what"], serial=serial, uuid=uuid)
