"""What runs when Slurm calls, in order. A status of 2 fails Slurm's hook, and so drains the node."""

from __future__ import annotations

import os

from .._errors import Invalid
from .._nvml import Driver
from .._text import shown
from . import health, nvgpufreq, settings
from .log import Log
from .settings import EPILOG, HEALTH, NVGPUFREQ, PERIODIC, PROLOG, SPANK


class Hooks:
    def __init__(self, driver: Driver, to_syslog: bool) -> None:
        self._driver = driver
        self._to_syslog = to_syslog

    def prolog(self) -> int:
        status = self._health(PROLOG, _job())
        return status if status == 2 else max(status, self._lift(PROLOG))

    def epilog(self) -> int:
        # The clocks go back whatever the settings say by now.
        return max(self.spank_epilog(), self._health(EPILOG, _job()))

    def healthcheck(self) -> int:
        return self._health(PERIODIC, None)

    def spank_prolog(self) -> int:
        return self._lift(SPANK)

    def spank_epilog(self) -> int:
        return nvgpufreq.epilog(_job(), self._driver, Log(nvgpufreq.TAG, _job(), self._to_syslog))

    def _lift(self, point: str) -> int:
        if settings.feature(NVGPUFREQ, point) is None:
            return 0
        return nvgpufreq.prolog(_job(), point, self._driver, Log(nvgpufreq.TAG, _job(), self._to_syslog))

    def _health(self, point: str, job: str | None) -> int:
        options = settings.feature(HEALTH, point)
        return health.check(point, options, self._driver, Log(health.TAG, job, self._to_syslog)) if options else 0


def _job() -> str:
    job = os.environ.get("SLURM_JOB_ID", "")
    if not (job.isascii() and job.isdigit()):
        raise Invalid(f"SLURM_JOB_ID is {shown(job)}, not a job's number. This command is for slurmd to run.")
    return job
