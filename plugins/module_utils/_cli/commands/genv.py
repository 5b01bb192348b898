"""Run a genv command behind the guards of a shared machine. Users run it as `genv`."""

from __future__ import annotations

import argparse
import io
import sys

from ..._base.errors import GpuFleetError
from ..._genv import caller, front

GENV_FAILURE = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="genv's own, after --")
    parser.epilog = "It exits as genv does: with 1 for a failure."


def run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # A name goes back to the shell as the bytes that were typed.
    try:
        return front.main(args.arguments[1:] if args.arguments[:1] == ["--"] else args.arguments)
    except GpuFleetError as error:
        caller.say(f"genv: {error}")
        return GENV_FAILURE
