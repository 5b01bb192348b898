"""Restrict application clocks to root, or restore them after a job whose epilog could not."""

from __future__ import annotations

import argparse

from ..._slurm_hooks import nvgpufreq
from ..._slurm_hooks.log import Log
from .. import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("restrict", "restore"),
        help="restrict leaves a running job's GPUs alone; restore takes them back, even from a running job",
    )
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    log = Log(nvgpufreq.TAG)
    if args.action == "restrict":
        return nvgpufreq.restrict(common.driver(args), log)
    return 2 if nvgpufreq.restore(common.driver(args), log) else 0
