"""Do what the Slurm roles have turned on for a prolog, an epilog or a health check."""

from __future__ import annotations

import argparse

from ..._job_hooks.dispatch import Hooks
from .. import common

# A job waits for its prolog, and sites limit that wait.
SECONDS = 15.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hook", choices=("prolog", "epilog", "healthcheck", "spank-prolog", "spank-epilog"))
    parser.add_argument("--syslog", action="store_true", help="log to syslog, not to standard error")
    common.add_driver_arguments(parser)
    parser.set_defaults(timeout=SECONDS)
    parser.epilog = "slurmd runs this. Status 2 means that Slurm has to keep jobs off the node."


def run(args: argparse.Namespace) -> int:
    return getattr(Hooks(common.driver(args), args.syslog), args.hook.replace("-", "_"))()
