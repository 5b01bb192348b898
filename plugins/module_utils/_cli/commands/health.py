"""Check whether this node is fit for a job. Exits 0 for pass, 1 for warn and 2 for fail."""

from __future__ import annotations

import argparse
import json
from typing import Iterator

from ..._base.cpu import format_ranges
from ..._base.errors import GpuFleetError, Invalid
from ..._health import problem_detector
from ..._health.findings import FAIL, PASS, WARN, Health
from ..._health.options import OPTIONS, with_stored
from ..._health.run import examine
from ..._health.xid.cleared import clear_xids
from .. import common
from ..exit_codes import FAILURE, FINE, WARNING

_EXIT_STATUS = {PASS: FINE, WARN: WARNING, FAIL: FAILURE}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the result as JSON")
    form.add_argument(
        "--node-problem-detector",
        action="store_true",
        help="print one line; exit 0 for fit, 1 for a fault, else unknown",
    )
    parser.add_argument(
        "--clear-xids", action="store_true", help="first mark the XIDs so far as dealt with, as after a GPU reset"
    )
    common.add_driver_arguments(parser)
    group = parser.add_argument_group("options of gpu_health_info, laid over those stored on this node")
    for name, option in OPTIONS.items():
        listed = option.listed
        group.add_argument(
            "--" + name.replace("_", "-"), metavar="A,B" if listed else "N", action="append" if listed else "store"
        )


def run(args: argparse.Namespace) -> int:
    options, driver = {name: getattr(args, name) for name in OPTIONS}, common.driver(args)
    try:
        if args.clear_xids:
            with_stored(options)  # Bad input is refused before anything changes.
            clear_xids()
        if args.node_problem_detector:
            status, line = problem_detector.answer(driver, options)
            print(line)
            return status
        result = examine(driver, options)
    except GpuFleetError as error:
        # These say nothing about the GPUs, so they must not get the exit status on which a scheduler drains.
        raise Invalid(str(error)) from error
    print(json.dumps({"version": 1, **result}, indent=2) if args.json else "\n".join(_lines(result)))
    return _EXIT_STATUS[result["status"]]


def _lines(result: Health) -> Iterator[str]:
    yield f"status: {result['status']}"
    for finding in result["findings"]:
        yield "{severity}: {check}: {message} Remedy: {remedy}.".format(**finding)
    # One line for all the checks that were left out for the same reason on the same GPUs.
    indices: dict[tuple[str, str], list[int]] = {}
    for row in result["not_checked"]:
        indices.setdefault((row["check"], row["reason"]), []).extend([] if row["index"] is None else [row["index"]])
    checks: dict[tuple[str, str], list[str]] = {}
    for (check, reason), found in indices.items():
        checks.setdefault((f" on GPU {format_ranges(found)}" if found else "", reason), []).append(check)
    for (where, reason), names in checks.items():
        yield f"not checked: {', '.join(names)}{where}: {reason}"
