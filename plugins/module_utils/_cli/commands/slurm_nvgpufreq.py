"""Restrict application clocks to root, or restore the clocks after a job whose epilog could not."""

from __future__ import annotations

import argparse

from ..._job_hooks import gpufreq, nvgpufreq, settings
from ..._job_hooks.log import Log
from .. import common
from ..exit_codes import FAILURE, FINE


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
    driver = common.driver(args)
    failures = [gpufreq.unlock(job, driver, log) for job in settings.jobs_with_locks()]
    return FAILURE if nvgpufreq.restore(driver, log) or any(failures) else FINE
