"""Prints records as they come: as a table, CSV or JSON."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import sys
from typing import Any, Iterable, Iterator, Sequence, TextIO

from .._base.errors import GpuFleetError
from .records import FIELDS, METRICS, VERSION, Metric, Record, describe
from .times import iso, local

_HEADING_EVERY = 50


@contextlib.contextmanager
def reader_may_leave() -> Iterator[None]:
    """A pipe into `head` is no error, and a full disk gets a message."""
    try:
        yield
    except BrokenPipeError:
        pass
    except OSError as error:
        raise GpuFleetError(f"Cannot write the output: {error.strerror}.") from error


@contextlib.contextmanager
def standard_output(by_line: bool = False) -> Iterator[TextIO]:
    """A copy of it, which an NVML worker keeps although it closes the original."""
    descriptor = os.dup(sys.stdout.fileno())
    with reader_may_leave(), open(descriptor, "w", 1 if by_line else -1, "utf-8", "backslashreplace") as out:
        yield out


def narrowed(records: Iterable[Record], kinds: Sequence[str], metrics: Sequence[Metric]) -> Iterable[Record]:
    unwanted = {metric.key for metric in METRICS if metric not in metrics}
    for entry in records:
        if entry["kind"] in kinds:
            thin = unwanted and entry["kind"] == "sample"
            yield {key: value for key, value in entry.items() if key not in unwanted} if thin else entry


def printable(text: str) -> str:
    """Any user can name a process, and must not steer the admin's terminal with it."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(out: TextIO, records: Iterable[Record], kinds: Sequence[str], metrics: Sequence[Metric]) -> None:
    def line(moment: str, gpu: Any, rest: str) -> None:
        out.write(printable(f"{moment:<19} {'-' if gpu is None else gpu:>3}  {rest}").rstrip() + "\n")

    headings = " ".join(metric.heading for metric in metrics) if "sample" in kinds else "EVENT"
    line("TIME", "GPU", headings)
    repeat = out.isatty()
    for count, entry in enumerate(records, 1):
        if entry["kind"] == "sample":
            rest = " ".join(_cell(entry.get(metric.key), len(metric.heading)) for metric in metrics)
        else:
            rest = describe(entry)
        line(local(entry["time"]), entry.get("index"), rest)
        if repeat and count % _HEADING_EVERY == 0:
            line("TIME", "GPU", headings)


def _cell(value: Any, width: int) -> str:
    if isinstance(value, list):
        return (",".join(map(str, value)) or "none").ljust(width)
    return str("-" if value is None else value).rjust(width)


def comma_separated(out: TextIO, records: Iterable[Record], kinds: Sequence[str], metrics: Sequence[Metric]) -> None:
    sampled = [metric.key for metric in metrics] if "sample" in kinds else []
    columns = list(dict.fromkeys(["kind", "index", "uuid", *sampled, *(f for k in kinds for f in FIELDS.get(k, ()))]))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["time", *columns])
    for entry in records:
        writer.writerow([iso(entry["time"]), *(csv_field(entry.get(column)) for column in columns)])


def csv_field(value: Any) -> Any:
    if isinstance(value, dict):
        value = [f"{key}={one}" for key, one in value.items()]
    if isinstance(value, list):
        value = " ".join(map(str, value))
    if isinstance(value, str):
        # A spreadsheet would run it as a formula.
        return "'" + printable(value) if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)
    return value


def json_lines(out: TextIO, records: Iterable[Record], kinds: Sequence[str], metrics: Sequence[Metric]) -> None:
    for entry in records:
        out.write(json.dumps(entry) + "\n")


def json_document(out: TextIO, records: Iterable[Record], kinds: Sequence[str], metrics: Sequence[Metric]) -> None:
    out.write(f'{{"version": {VERSION}, "records": [')
    separator = "\n"
    for entry in records:
        out.write(separator + json.dumps(entry))
        separator = ",\n"
    out.write("\n]}\n")
