"""Reports of parts of a fleet, and their merging. An AWX slice hands its report on as an artifact."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from pathlib import Path
from typing import Any, Iterable, Mapping

from ...module_utils._audit.host import blank_row
from ...module_utils._base.errors import Damaged, GpuFleetError, UnknownVersion
from ...module_utils._base.files import read_bytes
from ...module_utils._base.values import is_blank
from . import page
from .report import STATUSES, Row, build

VERSION = 1
PREFIX = "gpufleet_audit_part_"
MAX_REPORT_BYTES = 256 << 20


def serialised(report: dict[str, Any], indent: int | None = None) -> bytes:
    return (json.dumps({"version": VERSION, **report}, indent=indent) + "\n").encode()


def pack(report: dict[str, Any]) -> dict[str, str]:
    """The report as an artifact. AWX lets equal keys overwrite each other, so the key depends on the hosts."""
    key = hashlib.sha256(json.dumps(sorted(report["hosts"])).encode()).hexdigest()[:12]
    return {PREFIX + key: base64.b64encode(zlib.compress(serialised(report), 9)).decode()}


def collect(variables: Mapping[str, Any], paths: Any) -> list[dict[str, Any]]:
    """The reports in artifacts, which reach a later job of a workflow as variables, and in the named files."""
    found = [_parse(_unpack(name, variables[name]), name) for name in sorted(variables) if name.startswith(PREFIX)]
    items = [] if is_blank(paths) else paths if isinstance(paths, list) else str(paths).split(",")
    for item in items:
        path = Path(str(item).strip()).expanduser().absolute()
        path = path / "report.json" if path.is_dir() else path
        content = read_bytes(path, MAX_REPORT_BYTES)
        if content is None:
            raise GpuFleetError(f"gpufleet_audit_reports names {path}, which does not exist.")
        found.append(_parse(content, str(path)))
    if not found:
        raise GpuFleetError(
            "There is no report to merge. Name the files in gpufleet_audit_reports, or in AWX run this in a workflow, "
            "after an audit with gpufleet_audit_slice: true. If you did, every slice failed: read their output."
        )
    return found


def _unpack(name: str, packed: Any) -> bytes:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(str(packed)), MAX_REPORT_BYTES)
    except (ValueError, zlib.error) as error:
        raise Damaged(f"{name} is damaged: it cannot be unpacked ({error}). Run the audit again.") from error


def _parse(content: bytes, source: str) -> dict[str, Any]:
    try:
        report = json.loads(content)
        if report["version"] != VERSION:
            raise UnknownVersion(
                f"{source} has format version {report['version']!r}, and this release reads version {VERSION}."
            )
        for row in report["hosts"].values():
            if row["status"] not in STATUSES:
                raise ValueError(f"unknown status {row['status']!r}")
        # A trial on its own, so that damage deep in a row is laid at the door of the file that has it.
        page.render(build(*merge([report], ())))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise Damaged(f"{source} is not an audit's report.json, or is damaged: {cause}.") from error
    return report


def merge(reports: list[dict[str, Any]], hosts: Iterable[str]) -> tuple[dict[str, Row], dict[str, str]]:
    """The rows and the cards still to be found. The newest row of a host wins, and a host with none is an error."""
    absent = "No report covers this host: its slice failed, or was not run."
    rows = {name: blank_row("error", absent) for name in hosts}
    cards: dict[str, str] = {}
    for report in sorted(reports, key=lambda report: str(report["generated"])):
        rows.update(report["hosts"])
        for card in (*report["missing_cards"], *report.get("unmatched_models", ())):
            cards[card["selector"]] = card["named_by"]
    return rows, cards
