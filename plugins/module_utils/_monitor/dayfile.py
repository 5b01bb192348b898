"""A day's file: JSON lines in a row of gzip members, each written whole and with a checksum of its own."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import BinaryIO, Iterator

from .._base.files import os_errors_as_messages
from .records import Record

SUFFIX = ".jsonl.gz"
_NAME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}" + re.escape(SUFFIX))
_MAGIC = b"\x1f\x8b\x08"
_CHUNK = 2048
_HELD = 1 << 20


def day_files(directory: Path) -> list[Path]:
    """Oldest first. Nothing else in the folder is ours."""
    with os_errors_as_messages("list", directory):
        try:
            return sorted(path for path in directory.iterdir() if _NAME.fullmatch(path.name))
        except FileNotFoundError:
            return []


def day_of(path: Path) -> str:
    return path.name[: -len(SUFFIX)]


def member(records: list[Record]) -> bytes:
    return gzip.compress(
        "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in records).encode(), mtime=0
    )


class Scan:
    """The text of a file's sound members, a bounded run of whole lines at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.sound_end = 0  # Where the last sound member ends.
        self.skipped = 0  # How many damaged bytes lie before that.

    def __iter__(self) -> Iterator[bytes]:
        start: int | None = 0
        while start is not None:
            yield from self._member(start)
            start = self.sound_end if self.sound_end > start else self._next_start(start + 1)

    def _member(self, start: int) -> Iterator[bytes]:
        self._file.seek(start)
        inflater = zlib.decompressobj(wbits=31)
        text = b""
        while not inflater.eof:
            # Only a file that was compressed anew has a member this large. It cannot wait for its checksum.
            if len(text) > _HELD:
                lines, _, text = text.rpartition(b"\n")
                if not lines:
                    return
                yield lines
            chunk = self._file.read(_CHUNK)
            try:
                text += inflater.decompress(chunk)
            except zlib.error:
                return
            if not chunk:
                return
        self.skipped += start - self.sound_end
        self.sound_end = self._file.tell() - len(inflater.unused_data)
        yield text

    def _next_start(self, position: int) -> int | None:
        while True:
            self._file.seek(position)
            chunk = self._file.read(_CHUNK)
            if _MAGIC in chunk:
                return position + chunk.index(_MAGIC)
            if len(chunk) < _CHUNK:
                return None
            position += _CHUNK - len(_MAGIC)
