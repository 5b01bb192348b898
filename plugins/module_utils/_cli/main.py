"""The gpufleet command. Each file in commands/ is a subcommand, and only the one that is asked for is imported."""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import sys
from typing import NoReturn

from .._base.errors import GpuFleetError, Invalid
from . import commands
from .exit_codes import FAILURE, FINE, OWN_ERROR

_EXIT_CODES = "exit codes: 0 fine, 1 a warning or drift, 2 a failure, 3 a usage error or an error of gpufleet's own"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(OWN_ERROR, f"{self.format_usage()}{self.prog}: {message}\n")


def _module_of(command: str) -> str:
    return f"{commands.__name__}.{command.replace('-', '_')}"


def _is_command(word: str) -> bool:
    return bool(re.fullmatch("[a-z][a-z0-9-]*", word) and importlib.util.find_spec(_module_of(word)))


def _all_commands() -> list[str]:
    import pkgutil  # To list an archive it imports half of the compiler, which a hook should not wait for.

    return sorted(found.name.replace("_", "-") for found in pkgutil.iter_modules(commands.__path__))


def _parser(wanted: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="gpufleet", description="Keep and inspect this node's NVIDIA GPUs.", epilog=_EXIT_CODES)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in wanted if wanted and _is_command(wanted[0]) else _all_commands():
        module = importlib.import_module(_module_of(name))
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
