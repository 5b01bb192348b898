"""Reads a window of the history as a stream."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, Iterator

from .._base.errors import FileError, Invalid, UnknownVersion
from .._base.files import os_errors_as_messages
from .._base.values import quoted
from .._nvml.selector import Term
from .dayfile import Scan, day_files, day_of
from .records import IDENTITY, KINDS, NUMBERS, VERSION, Record
from .times import Window, iso, utc_day

# More than one interval ever takes: a tail up to this size is a write that a crash cut short, or one in progress.
_TORN_BYTES = 1 << 16
_GAPS_NAMED = 5
_LAST_TIME = 1e11
_NUMERIC = (*(metric.key for metric in NUMBERS), "index", "xid", "count", "seconds", "started")
_NUMBER_OR_NULL = {int, float, type(None)}
_TEXT_OR_NULL = {str, type(None)}


class Reading:
    """The records in the window, in the order written. `gpus` and `warnings` are complete once it has been read."""

    def __init__(self, directory: Path, window: Window, terms: list[Term]) -> None:
        self.window = window
        self.directory = directory
        self.present = day_files(directory)
        self.gpus: dict[str, Record] = {}
        self.warnings: list[str] = []
        self._terms = terms
        self._last: float | None = None  # The time of the last record of the file that is being read.
        self._matched: set[Term] = set()
        self._verdicts: dict[tuple[Any, Any], bool] = {}

    def __iter__(self) -> Iterator[Record]:
        begin, end = self.window
        for path in self.present:
            if not utc_day(begin) <= day_of(path) <= utc_day(end):
                continue
            for entry in self._file(path):
                if entry["kind"] == "gpu":
                    self.gpus[entry.get("uuid") or ""] = {key: entry.get(key) for key in IDENTITY}
                    self._verdicts.clear()
                if self._selected(entry) and entry["kind"] in KINDS and begin <= entry["time"] <= end:
                    yield entry

    def check_selection(self, where: str) -> None:
        """After reading: a mistyped selector must not pass for a quiet night."""
        for term in self._terms:
            if self.gpus and term not in self._matched:
                known = "; ".join(f"{gpu['name']}, {uuid} at {gpu['pci_bus_id']}" for uuid, gpu in self.gpus.items())
                raise Invalid(f"{where}: {quoted(term.text)} matches no GPU in this history, which has: {known}.")

    def _selected(self, entry: Record) -> bool:
        key = (entry.get("index"), entry.get("uuid"))
        if key == (None, None):
            return True
        if key not in self._verdicts:
            identity = self.gpus.get(key[1] or "") or dict.fromkeys(IDENTITY)
            gpu: Any = SimpleNamespace(index=key[0], uuid=key[1], **identity)
            matching = [term for term in self._terms if term.matches(gpu)]
            self._matched.update(matching)
            self._verdicts[key] = bool(matching)
        return self._verdicts[key]

    def _file(self, path: Path) -> Iterator[Record]:
        """A day that cannot be read does not cost the days after it."""
        self._last = None
        try:
            with os_errors_as_messages("read", path), contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                yield from self._records(path, file)  # One that is not found has just been pruned.
        except FileError as error:
            self.warnings.append(f"{error} {_missing(path, self._last, None)}")

    def _records(self, path: Path, file: BinaryIO) -> Iterator[Record]:
        size = os.fstat(file.fileno()).st_size
        scan = Scan(file)
        gaps: list[str] = []
        foreign = told = 0
        for text in scan:
            for entry in _parsed(text):
                if isinstance(entry, dict) and entry.get("kind") == "header":
                    _check_version(path, entry.get("version"))
                elif not _is_record(entry):
                    foreign += 1
                else:
                    if entry["kind"] != "gpu":
                        if scan.skipped > told:
                            gaps.append(_missing(path, self._last, entry["time"]))
                        told, self._last = scan.skipped, entry["time"]
                    yield entry
        tail = size - scan.sound_end
        # Only the newest file can end in a write that is in progress, or that the recorder has yet to cut off.
        if tail <= _TORN_BYTES and scan.sound_end and path == self.present[-1]:
            tail = 0
        if tail or scan.skipped > told:
            gaps.append(_missing(path, self._last, None))
        if gaps:
            more = [f"So are {len(gaps) - _GAPS_NAMED} more stretches."] if len(gaps) > _GAPS_NAMED else []
            skipped = f"{path}: {scan.skipped + tail} bytes are damaged or not gzip, and were skipped."
            self.warnings.append(" ".join([skipped, *gaps[:_GAPS_NAMED], *more]))
        if foreign:
            self.warnings.append(f"{path}: {foreign} lines are not records, and were skipped.")


def _missing(path: Path, after: float | None, before: float | None) -> str:
    start = iso(after) if after else f"the start of {day_of(path)} (UTC)"
    return f"Records are missing from {start} to {iso(before) if before else 'the end of that day'}."


def _parsed(text: bytes) -> list[Any]:
    lines = [line for line in text.decode("utf-8-sig", "replace").split("\n") if line.strip()]
    whole = _json(f"[{','.join(lines)}]")  # Twice as fast as a line at a time.
    return whole if isinstance(whole, list) else [_json(line) for line in lines]


def _not_a_number(name: str) -> None:
    raise ValueError(name)


_DECODER = json.JSONDecoder(parse_constant=_not_a_number)


def _json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def _is_record(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and type(entry.get("time")) in (int, float)
        and 0 <= entry["time"] < _LAST_TIME
        and isinstance(entry.get("kind"), str)
        and type(entry.get("uuid")) in _TEXT_OR_NULL
        and (entry["kind"] not in ("gpu", "job") or all(type(entry.get(key)) in _TEXT_OR_NULL for key in IDENTITY))
        and isinstance(entry.get("throttle") or [], list)
        and _NUMBER_OR_NULL.issuperset(map(type, map(entry.get, _NUMERIC)))
    )


def _check_version(path: Path, found: Any) -> None:
    if found != VERSION:
        raise UnknownVersion(
            f"{path} has format version {quoted(found)}, and this release reads version {VERSION}. "
            "Upgrade gpufleet.nvidia."
        )
