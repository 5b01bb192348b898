"""Appends to the history, and keeps it within its limits."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections import deque
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .._base.errors import FileError
from .._base.files import make_directory, os_errors_as_messages, remove
from .dayfile import SUFFIX, Scan, day_files, day_of, member
from .records import VERSION, Record, record
from .settings import MIB, Settings
from .times import utc_day

BACKLOG_BYTES = 16 * MIB
SAMPLES_SHARE = 0.9


class _Batch(NamedTuple):
    day: str
    samples: bool
    content: bytes


class Archive:
    """What the disk refuses waits in memory, and `trouble` says why. Only one process may append at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sound: tuple[Path, int] | None = None
        self._capped: str | None = None
        self.backlog: deque[_Batch] = deque()
        self.preamble: list[Record] = []  # Repeated at the start of each file, so that it can be read alone.
        self.trouble: str | None = None

    def append(self, records: list[Record]) -> None:
        """Queues the records, and writes all that is queued."""
        for (day, samples), run in itertools.groupby(records, lambda r: (utc_day(r["time"]), r["kind"] == "sample")):
            self.backlog.append(_Batch(day, samples, member(list(run))))
        try:
            while self.backlog:
                self._write(self.backlog[0])
                self.backlog.popleft()
            self._prune(utc_day(time.time()), 0)
        except FileError as error:
            self.trouble = f"{error} Up to {BACKLOG_BYTES // MIB} MiB of history waits in memory."
            self._bound_backlog()
        else:
            self.trouble = None
            if self._capped == utc_day(time.time()):
                self.trouble = "Today's file alone is at the size limit, so no more samples are kept today."

    def repair(self) -> None:
        """Cuts off what a crash left of its last write, which may be in the file of an earlier day."""
        for path in day_files(self._settings.directory)[-1:]:
            with os_errors_as_messages("repair", path), _opened(path) as file:
                self._sound_size(path, file)

    def _write(self, batch: _Batch) -> None:
        path = self._settings.directory / (batch.day + SUFFIX)
        make_directory(path.parent)
        with os_errors_as_messages("write", path), _opened(path) as file:
            size = self._sound_size(path, file)
            content = (
                batch.content if size else member([record("header", version=VERSION), *self.preamble]) + batch.content
            )
            # Samples stop short of the limit, which leaves room for the XID that one will come looking for.
            if size + len(content) > self._settings.max_size * (SAMPLES_SHARE if batch.samples else 1):
                self._capped = batch.day
                return
            self._prune(batch.day, len(content))
            try:
                written = 0
                while written < len(content):
                    written += os.pwrite(file.fileno(), content[written:], size + written)
                os.fsync(file.fileno())
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(size)
                raise
            self._sound = (path, size + len(content))

    def _sound_size(self, path: Path, file: BinaryIO) -> int:
        size = os.fstat(file.fileno()).st_size
        if self._sound != (path, size):
            os.fchmod(file.fileno(), 0o644)
            scan = Scan(file)
            deque(scan, maxlen=0)
            if scan.sound_end != size:
                size = file.truncate(scan.sound_end)
            self._sound = (path, size)
        return size

    def _prune(self, current: str, room: int) -> None:
        sizes = {}
        for path in day_files(self._settings.directory):
            with contextlib.suppress(OSError):
                sizes[path] = path.stat().st_size
        total = sum(sizes.values()) + room
        oldest = utc_day(max(time.time() - self._settings.max_age, 0))
        for path, size in sizes.items():
            if day_of(path) != current and (day_of(path) < oldest or total > self._settings.max_size):
                remove(path)
                total -= size

    def _bound_backlog(self) -> None:
        excess = sum(len(batch.content) for batch in self.backlog) - BACKLOG_BYTES
        while excess > 0:
            dropped = next((batch for batch in self.backlog if batch.samples), self.backlog[0])
            self.backlog.remove(dropped)
            excess -= len(dropped.content)


def _opened(path: Path) -> BinaryIO:
    return open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644), "r+b")
