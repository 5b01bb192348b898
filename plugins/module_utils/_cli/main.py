"""The gpufleet command. Each file in commands/ is a subcommand, and only the one that is asked for is imported."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import sys
from typing import NoReturn

from .._errors import GpuFleetError, Invalid
from . import commands

FINE, WARNING, FAILURE, OWN_ERROR = range(4)
_EXIT_CODES = "exit codes: 0 fine, 1 a warning or drift, 2 a failure, 3 a usage error or an error of gpufleet's own"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(OWN_ERROR, f"{self.format_usage()}{self.prog}: {message}\n")


def _parser(wanted: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="gpufleet", description="Keep and inspect this node's NVIDIA GPUs.", epilog=_EXIT_CODES)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    names = sorted(found.name.replace("_", "-") for found in pkgutil.iter_modules(commands.__path__))
    for name in wanted if wanted and wanted[0] in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name.replace('-', '_')}")
        text = module.__doc__ or ""
        subparser = subparsers.add_parser(name, help=text.partition("\n")[0], description=text, epilog=_EXIT_CODES)
        module.add_arguments(subparser)
        subparser.set_defaults(_run=module.run)
    return parser


def main(argv: list[str]) -> int:
    try:
        args = _parser(argv[:1]).parse_args(argv)
        status = args._run(args)
        sys.stdout.flush()
        return status
    except GpuFleetError as error:
        print(f"gpufleet: {error}", file=sys.stderr)
        return OWN_ERROR if isinstance(error, Invalid) else FAILURE
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains when it exits.
        return FINE
    except KeyboardInterrupt:
        return OWN_ERROR
    except Exception as error:
        print(f"gpufleet: internal error: {error!r}", file=sys.stderr)
        return OWN_ERROR


def run() -> NoReturn:
    sys.exit(main(sys.argv[1:]))
