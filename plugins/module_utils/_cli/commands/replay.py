"""Show the recorded history as a table, CSV, JSON or a one-file HTML chart."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from ..._base.errors import Invalid
from ..._monitor import chart, formats
from ..._monitor.job_reading import JobReading
from ..._monitor.job_records import parse_job
from ..._monitor.records import GROUPS, KINDS, choose_kinds, choose_metrics
from ..._monitor.summary import Summary
from ..._nvml.selector import parse_selector
from ..exit_codes import FINE, WARNING

_PRINTERS = {"table": formats.table, "csv": formats.comma_separated, "json": formats.json_document}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'A TIME is local: now, an age (90m, 2h, 7d), 22:00, "yesterday 22:00", a date, or ISO 8601.'
    parser.add_argument("-b", "--begin", metavar="TIME", help="default: a day before the end")
    parser.add_argument("-e", "--end", metavar="TIME", help="default: now")
    parser.add_argument("-j", "--job", metavar="ID", help="only that Slurm job's GPUs, over that job's time")
    parser.add_argument("--gpus", help="indices, UUIDs, bus ids, serial:N or name:PATTERN, between commas")
    parser.add_argument("--metrics", help=f"any of {', '.join(GROUPS)}, or a column of the CSV, between commas")
    parser.add_argument("--kinds", help=f"any of {', '.join(KINDS)}, or events for all but samples, between commas")
    parser.add_argument("--format", choices=[*_PRINTERS, "html"], default="table", type=str.lower)
    parser.add_argument("--directory", type=Path, metavar="FOLDER", help="default: where the recorder writes")


def run(args: argparse.Namespace) -> int:
    metrics, kinds = choose_metrics(args.metrics, "--metrics"), choose_kinds(args.kinds, "--kinds")
    given, names = (args.begin, args.end, args.job), ("--begin", "--end", "--job")
    if args.job is not None:
        parse_job(args.job, "--job")  # A blank one, as from an unset variable, must not show every job.
    reading = JobReading(args.directory, given, names, parse_selector(args.gpus, "--gpus"), "job" in kinds)
    if reading.job and not reading.jobs:
        missing = f"There is no record of job {reading.job} in {reading.folders.jobs}"
        remedy = "The role slurm_job_stats records the jobs that have GPUs on this node."
        raise Invalid(
            " ".join([f"{missing}{' in that time' if args.begin or args.end else ''}.", remedy, *reading.warnings])
        )
    if not reading.is_recorded:
        raise Invalid(f"There is no history in {reading.directory}. The role gpu_monitor records one.")
    records = formats.narrowed(reading, kinds, metrics)
    with formats.standard_output() as out:
        if args.format == "html":
            summary = Summary(records, metrics, chart.POINTS, chart.LISTED)
            host = str(args.directory or os.uname().nodename)
            out.write(chart.page(reading, summary, metrics, f"job {reading.job} on {host}" if reading.job else host))
        else:
            _PRINTERS[args.format](out, records, kinds, metrics)
        out.flush()
        reading.check_selection("--gpus")
    for warning in reading.warnings:
        print(warning, file=sys.stderr)
    return WARNING if reading.warnings else FINE
