"""The faults of this boot that somebody has dealt with. A GPU reset does not take them out of the kernel's log."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from ..._base.errors import Damaged, FileError
from ..._base.store import Document
from .. import kernel_log, ledger
from .recorded import XIDS, recorded_xids

_CLEARED = Document("cleared_xids.json", False, sequence=int, time=float)
_MARKED = Document("marked_xids.json", False, sequence=int, time=float)


class Cleared(NamedTuple):
    """The last message of the kernel, and the time of the last recorded XID."""

    sequence: int
    time: float
    # Release 1.0.0 noted only the last XID, although the reset also dealt with the lines up to this time since boot.
    until: float = -1.0

    def covers(self, entry: kernel_log.Entry) -> bool:
        return entry.sequence <= self.sequence or (entry.kind != kernel_log.XID and entry.seconds <= self.until)


NOTHING = Cleared(-1, -1.0)


def load(with_marked: bool = False) -> Cleared:
    return _later(_load(_CLEARED), _load(_MARKED) if with_marked else NOTHING)


def mark_xids() -> None:
    """Before a remedy: notes the faults so far, which an examination `after_mark` leaves out."""
    so_far = NOTHING
    with contextlib.suppress(FileError):  # Where no XID can be read, none stands in the way.
        so_far = _so_far()
    _save(_MARKED, so_far)


def clear_xids(marked_only: bool = False) -> None:
    """Has later checks pass over the faults so far, or over those before `mark_xids`."""
    before = NOTHING
    with contextlib.suppress(Damaged):  # It is replaced.
        before = _load(_CLEARED)
    after = _later(before, _load(_MARKED) if marked_only else _so_far())
    _save(_CLEARED, after)
    _MARKED.save(None)
    if after != before:
        ledger.end_episode()


def _so_far() -> Cleared:
    try:
        recorded = recorded_xids()
    except Damaged:  # What it held is dealt with too.
        XIDS.save({"xids": []})
        recorded = []
    try:
        logged = kernel_log.read().entries
    except FileError:
        if recorded is None:
            raise
        logged = []
    return Cleared(
        max((entry.sequence for entry in logged), default=-1),
        max((float(event["time"]) for event in recorded or ()), default=-1.0),
    )


def _later(one: Cleared, other: Cleared) -> Cleared:
    return Cleared(max(one.sequence, other.sequence), max(one.time, other.time), max(one.until, other.until))


def _load(document: Document) -> Cleared:
    stored = document.load()
    if stored is None:
        return NOTHING
    until = stored.get("until")
    if not isinstance(until, float):
        until = time.monotonic() - (time.time() - document.path.stat().st_mtime)
    return Cleared(stored["sequence"], stored["time"], until)


def _save(document: Document, cleared: Cleared) -> None:
    document.save(cleared._asdict())
