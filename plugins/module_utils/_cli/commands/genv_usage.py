"""Print what genv's exporter serves, as JSON. gpufleet-genv-monitor.service runs this."""

from __future__ import annotations

import argparse
import json

from ..._genv import site
from ..._genv.usage import usage
from ..exit_codes import FINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The shape is genv's own, and may change with it."


def run(args: argparse.Namespace) -> int:
    print(json.dumps(usage(site.tmpdir())))
    return FINE
