"""Print a line for each sample of each GPU, and XID and ECC events as they come. It needs no recorder."""

from __future__ import annotations

import argparse
import contextlib
import itertools

from ..._base.durations import duration
from ..._base.errors import Invalid
from ..._monitor import formats
from ..._monitor.records import GROUPS, choose_metrics
from ..._monitor.watching import live
from ..._nvml.selector import parse_selector
from ..._nvml.session import Nvml
from ..._nvml.worker import Supervisor
from .. import common
from ..exit_codes import FINE

_PRINTERS = {"table": formats.table, "csv": formats.comma_separated, "json": formats.json_lines}
_KINDS = ("sample", "xid", "ecc", "note")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpus", help="indices, UUIDs, bus ids, serial:N or name:PATTERN, between commas")
    parser.add_argument("--metrics", help=f"any of {', '.join(GROUPS)}, or a column of the CSV, between commas")
    parser.add_argument("--interval", default="1s", metavar="TIME", help="between samples (default: 1s)")
    parser.add_argument("--count", type=int, metavar="N", help="stop after N samples of each GPU (default: Ctrl-C)")
    parser.add_argument("--format", choices=list(_PRINTERS), default="table", type=str.lower)
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    terms, metrics = parse_selector(args.gpus, "--gpus"), choose_metrics(args.metrics, "--metrics")
    interval = duration(args.interval, "--interval", 0.1, 3600)
    if args.count is not None and args.count < 1:
        raise Invalid(f"--count {args.count} is not allowed. Allowed: 1 or more.")

    def job(nvml: Nvml) -> None:
        with formats.reader_may_leave():
            records = live(nvml, terms, metrics, interval, args.count)
            first = next(records)  # No heading goes before an error.
            nvml.tell("printing")
            _PRINTERS[args.format](out, itertools.chain([first], records), _KINDS, metrics)

    with formats.standard_output(by_line=True) as out, contextlib.suppress(KeyboardInterrupt):
        supervisor = Supervisor(common.driver(args)).avoid_stuck()
        supervisor.run_isolated(job, may_repeat=lambda: not supervisor.notes)  # Or it would print all again.
    return FINE
