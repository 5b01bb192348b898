"""Where the recorder puts things: the history, this boot's XIDs, the ledger and the service's log."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator

from .._base.errors import GpuFleetError
from .._health import ledger
from .._health.xid.heard import enter_failures
from .._health.xid.recorded import remember_xids
from .._nvml.gpu import Gpu
from .archive import Archive
from .formats import printable
from .records import Record, describe, record
from .settings import Settings


class Journal:
    """Plain data, so that it can be handed to the worker and back. No failure to write ends the recorder."""

    def __init__(self, settings: Settings, log: int) -> None:
        self.archive = Archive(settings)
        self._log = log
        self._state: list[str] = []
        self._complaints: dict[str, str | None] = {}

    def write(self, records: list[Record]) -> None:
        xids = [entry for entry in records if entry["kind"] == "xid"]
        if xids:
            self.list_xids(xids)
        self.archive.append(records)
        for entry in records:
            if entry["kind"] == "note":
                self._say(describe(entry))
        if self._complain("history", self.archive.trouble) and not self.archive.backlog:
            self.archive.append([record("note", event="size_limit", message=self.archive.trouble)])

    def list_xids(self, xids: list[Record]) -> None:
        with self.tolerating("XID list"):
            remember_xids(xids)
        # At once, since the node may not live to its next health check.
        try:
            if enter_failures(xids):  # Without a write, nothing shows that an earlier trouble has ended.
                self._complain("ledger", None)
        except GpuFleetError as error:
            self._complain("ledger", str(error))

    def enter_boards(self, gpus: list[Gpu]) -> None:
        with self.tolerating("ledger"), ledger.update() as book:
            book.enter(gpus)

    def enter(self, notes: list[Record]) -> None:
        """Notes a state, unless it is the one we were in: a driver that stays away for a month costs one line."""
        state = [note["message"] for note in notes]
        self.write([] if state == self._state else notes)
        self._state = state

    def outdate(self) -> None:
        """For a worker that never handed its copy back. It may have written the backlog, and notes of its own."""
        self.archive.backlog.clear()
        self._state = []

    @contextlib.contextmanager
    def tolerating(self, subject: str) -> Iterator[None]:
        try:
            yield
        except GpuFleetError as error:
            self._complain(subject, str(error))
        else:
            self._complain(subject, None)

    def _complain(self, subject: str, trouble: str | None) -> bool:
        """Logs each trouble when it begins and when it ends. True for a new one."""
        if trouble == self._complaints.get(subject):
            return False
        self._complaints[subject] = trouble
        self._say(trouble or f"The {subject} is being written again.")
        return trouble is not None

    def _say(self, text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._log, printable(text).encode() + b"\n")
