"""Load the idle GPUs to prove that they work. Exits 0 for pass, 1 for warn, 2 for fail and 3 for not_run."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Iterator

from ..._base.errors import FileError, Invalid
from ..._diagnostics.request import ENGINES, LEVELS, OPTION_NAMES, TESTS, parse_request
from ..._diagnostics.results import NOT_RUN, Diagnosis
from ..._diagnostics.run import diagnose
from ..._health.findings import FAIL, PASS, WARN
from .. import common
from ..exit_codes import FAILURE, FINE, OWN_ERROR, WARNING

_EXIT_STATUS = {PASS: FINE, WARN: WARNING, FAIL: FAILURE, NOT_RUN: OWN_ERROR}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--level", help=f"{', '.join(LEVELS)} (default: quick)")
    add("--tests", metavar="A,B", action="append", help=f"in place of a level: {', '.join(TESTS)}")
    add("--gpus", metavar="A,B", action="append", help="indices, UUIDs or other selectors (default: all)")
    add("--engine", help=f"{', '.join(ENGINES)} (default: builtin)")
    add("--duration", metavar="TIME", help="how long stress runs, such as 90s or 2h (default: 10m)")
    add("--floors", metavar="TEST=N", action="append", help="fail below this speed, such as pcie=48")
    add("--min-pcie-width", metavar="N", help="the lanes that each link must have (default: as stored for health)")
    add("--check", action="store_true", help="say what would run, and load nothing")
    add("--json", action="store_true", help="print the result as JSON")
    add("--quiet", action="store_true", help="show no progress")
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    def progress(text: str) -> None:
        if not args.quiet:
            print(text, file=sys.stderr, flush=True)

    request = parse_request({name: getattr(args, name) for name in OPTION_NAMES})
    try:
        diagnosis = diagnose(request, common.driver(args), args.check, progress)
    except FileError as error:
        # It says nothing about the GPUs, so it must not get the exit status of a failed test.
        raise Invalid(str(error)) from error
    for warning in diagnosis["warnings"]:
        print(f"gpufleet: {warning}", file=sys.stderr)
    print(json.dumps({"version": 1, **diagnosis}, indent=2) if args.json else "\n".join(_lines(diagnosis)))
    return _EXIT_STATUS[diagnosis["status"]]


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    rows: list[tuple[object, ...]] = [("GPU", "TEST", "STATUS", "VALUE", "FLOOR", "")]
    for result in diagnosis["results"]:
        gpu = f"{result['index']} {result['instance']}" if result["instance"] else result["index"]
        value = None if result["value"] is None else f"{result['value']} {result['unit']}"
        rows.append((gpu, result["test"], result["status"], value, result["floor"], result["message"]))
    yield common.table(rows)
    yield f"\nstatus: {diagnosis['status']}"
    for finding in diagnosis["findings"]:
        yield "{severity}: {check}: {message} Remedy: {remedy}.".format(**finding)
