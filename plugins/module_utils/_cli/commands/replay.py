"""Show the recorded history as a table, CSV, JSON or a one-file HTML chart."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from ..._errors import Invalid
from ..._history import chart, formats, settings
from ..._history.reading import Reading
from ..._history.records import GROUPS, KINDS, choose_kinds, choose_metrics
from ..._history.summary import Summary
from ..._history.times import window
from ..._select import parse_selector

_PRINTERS = {"table": formats.table, "csv": formats.comma_separated, "json": formats.json_document}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'A TIME is local: now, an age (90m, 2h, 7d), 22:00, "yesterday 22:00", a date, or ISO 8601.'
    parser.add_argument("-b", "--begin", metavar="TIME", help="default: a day before the end")
    parser.add_argument("-e", "--end", metavar="TIME", help="default: now")
    parser.add_argument("--gpus", help="indices, UUIDs, bus ids, serial:N or name:PATTERN, between commas")
    parser.add_argument("--metrics", help=f"any of {', '.join(GROUPS)}, or a column of the CSV, between commas")
    parser.add_argument("--kinds", help=f"any of {', '.join(KINDS)}, or events for all but samples, between commas")
    parser.add_argument("--format", choices=[*_PRINTERS, "html"], default="table", type=str.lower)
    parser.add_argument("--directory", type=Path, metavar="FOLDER", help="default: where the recorder writes")


def run(args: argparse.Namespace) -> int:
    metrics, kinds = choose_metrics(args.metrics, "--metrics"), choose_kinds(args.kinds, "--kinds")
    chosen = window(args.begin, args.end, ("--begin", "--end"))
    reading = Reading(args.directory or settings.load().directory, chosen, parse_selector(args.gpus, "--gpus"))
    if not reading.present:
        raise Invalid(f"There is no history in {reading.directory}. The role gpu_monitor records one.")
    records = formats.narrowed(reading, kinds, metrics)
    with formats.standard_output() as out:
        if args.format == "html":
            summary = Summary(records, metrics, chart.POINTS, chart.LISTED)
            out.write(chart.page(reading, summary, metrics, str(args.directory or os.uname().nodename)))
        else:
            _PRINTERS[args.format](out, records, kinds, metrics)
        out.flush()
        reading.check_selection("--gpus")
    for warning in reading.warnings:
        print(warning, file=sys.stderr)
    return 1 if reading.warnings else 0
