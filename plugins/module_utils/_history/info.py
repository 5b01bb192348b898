"""The result of gpu_history_info."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from .._errors import Invalid
from .._select import parse_selector
from .._text import is_blank, number, shown
from . import settings
from .reading import Reading
from .records import IDENTITY, choose_metrics
from .summary import Bucket, Summary
from .times import iso, window

MAX_POINTS = 1000
MAX_RECORDS = 10_000


def history_info(options: Mapping[str, Any]) -> dict[str, Any]:
    chosen = window(options.get("since"), options.get("until"), ("since", "until"))
    metrics = choose_metrics(None if is_blank(options.get("metrics")) else options["metrics"], "metrics")
    points = _count(options, "points", 0, MAX_POINTS)
    limit = _count(options, "max_records", 100, MAX_RECORDS)
    if points == 1:
        raise Invalid(f"points 1 is not allowed: the summary is that one point. Allowed: 0, or 2 to {MAX_POINTS}.")
    directory = Path(options["directory"]) if options.get("directory") else settings.load().directory
    reading = Reading(directory, chosen, parse_selector(options.get("gpus")))
    summary = Summary(reading, metrics, points, limit)
    reading.check_selection("gpus")
    gpus = [
        {
            "index": track.index,
            "uuid": uuid,
            **(reading.gpus.get(uuid) or dict.fromkeys(IDENTITY)),
            **_stretch(track.whole()),
            "xids": dict(track.xids),
            "ecc_errors": dict(track.ecc),
            "processes": track.processes,
            "series": [_stretch(bucket) for bucket in track.series()] if points else [],
        }
        for uuid, track in summary.tracks.items()
    ]
    if not reading.present:
        reading.warnings.append(f"There is no history in {directory}. The role gpu_monitor records one.")
    return {
        "changed": False,
        "recorded": bool(reading.present),
        "since": iso(chosen.begin),
        "until": iso(chosen.end),
        "gpus": gpus,
        **{name: [{**entry, "at": iso(entry["time"])} for entry in kept] for name, kept in summary.latest.items()},
        "left_out": summary.left_out,
        "warnings": reading.warnings,
    }


def _stretch(bucket: Bucket) -> dict[str, Any]:
    first, last = (iso(bucket.first), iso(bucket.last)) if bucket.samples else (None, None)
    return {"first": first, "last": last, **bucket.figures()}


def _count(options: Mapping[str, Any], name: str, default: int, most: int) -> int:
    raw = options.get(name)
    value = default if is_blank(raw) else number(raw)
    if value is None or value % 1 or value > most:
        raise Invalid(f"{name} {shown(raw)} is not allowed. Allowed: a whole number from 0 to {most}.")
    return int(value)
