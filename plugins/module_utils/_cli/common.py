"""What subcommands share."""

from __future__ import annotations

import argparse
from typing import Any, Sequence

from .._nvml.session import DEFAULT_TIMEOUT, NvmlOptions, parse_timeout
from .._policy.documents import stored_library_path


def add_driver_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--library-path", metavar="PATH", help="where libnvidia-ml.so.1 is (default: as stored)")
    parser.add_argument("--timeout", metavar="SECONDS", help=f"limit for one NVML call (default: {DEFAULT_TIMEOUT:g})")


def driver(args: argparse.Namespace) -> NvmlOptions:
    return NvmlOptions(args.library_path or stored_library_path(), parse_timeout(args.timeout, "--timeout"))


def table(rows: Sequence[Sequence[Any]]) -> str:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
