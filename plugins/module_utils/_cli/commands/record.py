"""Record samples, XID and ECC events and ended processes, or have the running recorder pause or resume."""

from __future__ import annotations

import argparse

from ..._base.durations import DAY, duration, span
from ..._base.errors import Invalid
from ..._monitor import control, settings
from ..._monitor.recorder import record_forever
from .. import common
from ..exit_codes import FINE

_SETTINGS = {
    "directory": ("FOLDER", "where the daily files go"),
    "interval": ("TIME", "between samples, such as 10s"),
    "max_age": ("TIME", "remove files older than this, such as 30d"),
    "max_size": ("SIZE", "of all files together, such as 1GiB"),
    "textfile_dir": ("FOLDER", "node_exporter's textfile folder, for health and drift; or none"),
    "textfile_interval": ("TIME", "between health checks, such as 60s"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "gpufleet-record.service runs this. Defaults are what the role gpu_monitor stored."
    for key, (metavar, meaning) in _SETTINGS.items():
        parser.add_argument(f"--{key.replace('_', '-')}", metavar=metavar, help=meaning)
    request = parser.add_mutually_exclusive_group()
    request.add_argument(
        "--pause",
        nargs="?",
        const="",
        metavar="TIME",
        help="return once the recorder has let go of the GPUs; it stays away until --resume, a reboot, or for TIME",
    )
    request.add_argument("--resume", action="store_true", help="end a pause")
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    given = {key: getattr(args, key) for key in _SETTINGS if getattr(args, key) is not None}
    if given and (args.resume or args.pause is not None):
        raise Invalid("--pause and --resume take no settings. Change those with the role gpu_monitor.")
    if args.resume:
        print("Resumed." if control.resume() else "There was no pause.")
    elif args.pause is not None:
        seconds = duration(args.pause, "--pause", 1, 365 * DAY) if args.pause else None
        state = "Paused" if control.pause(seconds) else "Already paused"
        limit = f"for {span(seconds)}, or " if seconds else ""
        print(f"{state}: the recorder stays off the GPUs {limit}until `gpufleet record --resume` or a reboot.")
    else:
        record_forever(settings.parse(given, "--", settings.load()), lambda: common.driver(args))
    return FINE
