"""The result of gpu_history_info."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from .._base.errors import Invalid
from .._base.values import is_blank, parse_whole_number
from .._nvml.selector import parse_selector
from .job_reading import JobReading
from .records import IDENTITY, choose_metrics
from .summary import Bucket, Summary
from .times import iso

MAX_POINTS = 1000
MAX_RECORDS = 10_000


def history_info(options: Mapping[str, Any]) -> dict[str, Any]:
    metrics = choose_metrics(None if is_blank(options.get("metrics")) else options["metrics"], "metrics")
    points = parse_whole_number(options.get("points"), "points", most=MAX_POINTS, default=0)
    limit = parse_whole_number(options.get("max_records"), "max_records", most=MAX_RECORDS, default=100)
    if points == 1:
        raise Invalid(f"points 1 is not allowed: the summary is that one point. Allowed: 0, or 2 to {MAX_POINTS}.")
    directory = Path(options["directory"]) if options.get("directory") else None
    given = (options.get("since"), options.get("until"), options.get("job"))
    reading = JobReading(directory, given, ("since", "until", "job"), parse_selector(options.get("gpus")))
    is_known = not reading.job or reading.jobs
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
    if not reading.is_recorded:
        reading.warnings.append(f"There is no history in {reading.directory}. The role gpu_monitor records one.")
    return {
        "changed": False,
        "recorded": reading.is_recorded,
        "since": iso(reading.window.begin) if is_known else None,
        "until": iso(reading.window.end) if is_known else None,
        "gpus": gpus,
        **{name: [{**entry, "at": iso(entry["time"])} for entry in kept] for name, kept in summary.latest.items()},
        "left_out": summary.left_out,
        "warnings": reading.warnings,
    }


def _stretch(bucket: Bucket) -> dict[str, Any]:
    first, last = (iso(bucket.first), iso(bucket.last)) if bucket.samples else (None, None)
    return {"first": first, "last": last, **bucket.figures()}
