"""Attach the best-connected free GPUs to the current genv environment. Users run it as `genv pick`."""

from __future__ import annotations

import argparse
import os
import sys

from ..._base.errors import Invalid
from ..._base.values import parse_whole_number
from ..._genv import caller, pick, site
from .. import common
from ..exit_codes import FINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("count", help="how many GPUs")
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    count = parse_whole_number(args.count, "The count of GPUs", least=1)
    eid = os.environ.get("GENV_ENVIRONMENT_ID")
    if not eid:
        raise Invalid(f"This shell is in no genv environment. Run `genv pick {count}`, which activates one.")
    machine = pick.survey(common.driver(args))
    with caller.changing() as now:
        indices = pick.attach_best(machine, now, eid, count, site.recorded_quota())
    if machine.topology is None and count > 1:
        print("The driver does not tell how the GPUs are linked, so these are the lowest free ones.", file=sys.stderr)
    print(f"Attached GPUs: {','.join(map(str, indices))}")
    return FINE
