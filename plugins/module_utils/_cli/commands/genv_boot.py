"""Drop the genv environments of the last boot, and bring genv's list of GPUs up to date."""

from __future__ import annotations

import argparse
import sys

from ..._genv import site, upkeep
from ..exit_codes import FINE, WARNING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "gpufleet-genv-boot.service runs this. It leaves the environments of this boot alone."


def run(args: argparse.Namespace) -> int:
    outcome = upkeep.after_boot(site.tmpdir(), upkeep.boot_time(), site.recorded_environment())
    for change in outcome.changes:
        print(f"Done: {change}.")
    for warning in outcome.warnings:
        print(warning, file=sys.stderr)
    return WARNING if outcome.warnings else FINE
