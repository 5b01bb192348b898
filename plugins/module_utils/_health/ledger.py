"""Faults, repairs and test results by board, across reboots."""

from __future__ import annotations

import contextlib
import os
import time
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Sequence, TypedDict

from .._base.errors import Damaged, FileError
from .._base.locks import locked
from .._base.paths import run_dir
from .._base.store import Document
from .findings import FAIL, NONE

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu
    from .identity import Identity

FAULT, REPAIR, INSTALLED, REMOVED = "fault", "repair", "installed", "removed"
MAX_BOARDS, MAX_EVENTS, MAX_FIGURES, MAX_TEXT, MAX_JOBS = 64, 50, 20, 200, 8
LOCK_WAIT = 5.0

LEDGER = Document("ledger.json", True, boards=dict, node_events=list)
_EPISODE = Document("episode.json", False, episode=str)


class Event(TypedDict):
    """`what` is the check that failed, or the remedy that was taken. A reboot or clearing XIDs ends an episode."""

    time: float
    kind: str
    what: str
    code: int | None
    message: str
    jobs: list[str]
    episode: str


class TestConditions(TypedDict, total=False):
    """The GPU's `settings` for which the figures hold, and the `options` with which a failed test is run again."""

    settings: str
    options: dict[str, Any]


class TestRecord(TestConditions):
    """The last result of a diagnostic test, and the figures of its runs that did not fail, oldest first."""

    time: float
    status: str
    message: str
    remedy: str
    unit: str | None
    values: list[float]


class Board(TypedDict):
    """It is `present` until another takes its slot. It has no `index` while the driver does not list it."""

    uuid: str
    serial: str | None
    name: str | None
    pci_bus_id: str | None
    index: int | None
    present: bool
    widest_link: int | None
    events: list[Event]
    tests: dict[str, TestRecord]


class Ledger:
    """Changes stay in memory, unless it came from `update`."""

    def __init__(self, boards: dict[str, Board] | None = None, node_events: list[Event] | None = None) -> None:
        self.boards = boards or {}
        self.node_events = node_events or []
        self.episode = os.urandom(6).hex()
        with contextlib.suppress(FileError):  # A new episode begins, and `update` reports a file that stays.
            self.episode = (_EPISODE.load() or {}).get("episode", self.episode)

    def enter(self, gpus: Iterable[Gpu | Identity]) -> None:
        """Adds the boards that are new, and notes which of them took another's slot."""
        named = {gpu.uuid: gpu for gpu in gpus if gpu.uuid}
        for uuid, gpu in named.items():
            board = self.boards.setdefault(uuid, _new_board(uuid))
            if gpu.pci_bus_id not in (None, board["pci_bus_id"]):
                board["pci_bus_id"], board["widest_link"] = gpu.pci_bus_id, None
            board["serial"], board["name"] = gpu.serial or board["serial"], gpu.name or board["name"]
            board["index"], board["present"] = gpu.index, True
        slots = {gpu.pci_bus_id: self.boards[uuid] for uuid, gpu in named.items() if gpu.pci_bus_id}
        for uuid, old in self.boards.items():
            new = slots.get(old["pci_bus_id"] or "")
            if new and old["present"] and uuid not in named:
                old["index"], old["present"] = None, False
                self.add(uuid, REMOVED, "swap", f"It was replaced by {new['serial'] or new['uuid']}.")
                self.add(new["uuid"], INSTALLED, "swap", f"It replaced {old['serial'] or uuid}.")
        # Boards that have left go first, and among them the oldest.
        for uuid in sorted(self.boards, key=lambda uuid: self.boards[uuid]["present"])[:-MAX_BOARDS]:
            del self.boards[uuid]

    def add(
        self, uuid: str | None, kind: str, what: str, message: str, code: int | None = None, jobs: Sequence[str] = ()
    ) -> None:
        """An event of a board, or else of the node. A fault is entered once in an episode."""
        events = self.boards[uuid]["events"] if uuid in self.boards else self.node_events
        new: Event = {
            "time": round(time.time(), 3),
            "kind": kind,
            "what": what,
            "code": code,
            "message": message[:MAX_TEXT],
            "jobs": list(jobs[:MAX_JOBS]),
            "episode": self.episode,
        }
        for event in events if kind == FAULT else ():
            if (event["kind"], event["what"], event["code"], event["episode"]) == (FAULT, what, code, self.episode):
                event["jobs"] = event["jobs"] or new["jobs"]
                return
        events[:] = [*events, new][-MAX_EVENTS:]

    def note_link(self, uuid: str, width: int) -> None:
        board = self.boards[uuid]
        board["widest_link"] = max(width, board["widest_link"] or 0)

    def note_test(
        self,
        uuid: str,
        test: str,
        status: str,
        message: str,
        value: float | None = None,
        unit: str | None = None,
        remedy: str = NONE,
    ) -> None:
        tests = self.boards[uuid]["tests"]
        values = tests[test]["values"] if test in tests else []
        if value is not None and status != FAIL:
            values = [*values, value][-MAX_FIGURES:]
        tests[test] = {
            "time": round(time.time(), 3),
            "status": status,
            "message": message[:MAX_TEXT],
            "remedy": remedy,
            "unit": unit or (tests[test]["unit"] if test in tests else None),
            "values": values,
        }

    def document(self) -> dict[str, Any]:
        return {"boards": self.boards, "node_events": self.node_events}


def load() -> Ledger:
    """Raises FileError for a ledger that is damaged or of a newer release. Such a file is never overwritten."""
    document = LEDGER.load()
    if document is None:
        return Ledger()
    if not _all_have(document["node_events"], _EVENT_TYPES) or not all(map(_is_board, document["boards"].values())):
        raise Damaged(f"{LEDGER.path} is damaged: a board or an event is incomplete. Repair or remove it.")
    return Ledger(document["boards"], document["node_events"])


@contextlib.contextmanager
def update() -> Iterator[Ledger]:
    """Stores what the block changes. Raises FileError or Busy."""
    with locked(run_dir() / "ledger.lock", LOCK_WAIT):
        ledger = load()
        yield ledger
        _EPISODE.save({"episode": ledger.episode})
        LEDGER.save(ledger.document())


def remove_if_blank() -> None:
    """One that only lists the boards holds nothing that a site would miss. One that cannot be read stays."""
    with contextlib.suppress(FileError):
        ledger = load()
        if not ledger.node_events and not any(board["events"] or board["tests"] for board in ledger.boards.values()):
            LEDGER.save(None)


def end_episode() -> None:
    """From here on, a fault that shows is a new one."""
    _EPISODE.save(None)


def _new_board(uuid: str) -> Board:
    return {
        "uuid": uuid,
        "serial": None,
        "name": None,
        "pci_bus_id": None,
        "index": None,
        "present": True,
        "widest_link": None,
        "events": [],
        "tests": {},
    }


_TEXT, _COUNT, _TIME = (str, type(None)), (int, type(None)), (int, float)
_EVENT_TYPES = {"time": _TIME, "kind": str, "what": str, "code": _COUNT, "message": str, "jobs": list, "episode": str}
_TEST_TYPES = {"time": _TIME, "status": str, "message": str, "remedy": str, "unit": _TEXT, "values": list}
_BOARD_TYPES = {
    "uuid": str,
    "serial": _TEXT,
    "name": _TEXT,
    "pci_bus_id": _TEXT,
    "index": _COUNT,
    "present": bool,
    "widest_link": _COUNT,
    "events": list,
    "tests": dict,
}


def _all_have(rows: Iterable[Any], types: dict[str, Any]) -> bool:
    return all(
        isinstance(row, dict) and all(key in row and isinstance(row[key], kind) for key, kind in types.items())
        for row in rows
    )


def _is_board(board: Any) -> bool:
    return (
        _all_have([board], _BOARD_TYPES)
        and _all_have(board["events"], _EVENT_TYPES)
        and _all_have(board["tests"].values(), _TEST_TYPES)
    )
