"""What runs when Slurm calls, in order. A status of 2 fails Slurm's hook, and so drains the node."""

from __future__ import annotations

import contextlib
import os

from .._base.errors import GpuFleetError, Invalid
from .._base.values import quoted
from .._nvml.session import NvmlOptions
from .._policy.documents import POLICY
from . import health, nvgpufreq, settings
from .log import Log
from .settings import EPILOG, HEALTH, JOB_STATS, NVGPUFREQ, PERIODIC, PROLOG, SPANK


class Hooks:
    """Every job waits for this, so a part is imported only where it has something to do."""

    def __init__(self, driver: NvmlOptions, to_syslog: bool) -> None:
        self._driver = driver
        self._to_syslog = to_syslog

    def prolog(self) -> int:
        self._load_binding()
        status = self._health(PROLOG, _job())
        if status != 2:
            status = max(status, self._give_clocks(PROLOG))
        return status if status == 2 else max(status, self._job_stats(PROLOG))

    def epilog(self) -> int:
        self._load_binding()
        # The record comes first, so that it holds nothing of what follows the job.
        return max(self._job_stats(EPILOG), self._restore_clocks(EPILOG), self._health(EPILOG, _job()))

    def healthcheck(self) -> int:
        return self._health(PERIODIC, None)

    def spank_prolog(self) -> int:
        return self._give_clocks(SPANK)

    def spank_epilog(self) -> int:
        return self._restore_clocks(SPANK)

    def _load_binding(self) -> None:
        """Once for all the workers, each of which would compile it anew."""
        if os.environ.get("SLURM_JOB_GPUS"):
            with contextlib.suppress(GpuFleetError):  # Whoever needs it reports this.
                self._driver.load_binding()

    def _log(self, tag: str) -> Log:
        return Log(tag, _job(), self._to_syslog)

    def _give_clocks(self, hook_type: str) -> int:
        if settings.feature(NVGPUFREQ, hook_type) is None:
            return 0
        status = nvgpufreq.prolog(_job(), hook_type, self._driver, self._log(nvgpufreq.TAG))
        if status != 2 and (os.environ.get("SLURM_JOB_COMMENT") or settings.jobs_with_locks()):
            from . import gpufreq

            return max(status, gpufreq.prolog(_job(), hook_type, self._driver, self._log(nvgpufreq.TAG)))
        return status

    def _restore_clocks(self, hook_type: str) -> int:
        """In the opposite order to the prolog, and whatever the settings say by now."""
        job, statuses = _job(), []
        if settings.clock_lock(job).path.exists() or settings.lock_outcome_path(job).exists():
            from . import gpufreq

            statuses.append(gpufreq.epilog(job, self._driver, self._log(nvgpufreq.TAG)))
        statuses.append(nvgpufreq.epilog(job, self._driver, self._log(nvgpufreq.TAG)))
        is_due = os.environ.get("SLURM_JOB_GPUS") and POLICY.path.exists()
        if is_due and (hook_type == SPANK or settings.feature(NVGPUFREQ, SPANK) is None):
            from . import clock_policy

            statuses.append(clock_policy.epilog(self._driver, self._log(clock_policy.TAG)))
        return max(statuses)

    def _job_stats(self, hook_type: str) -> int:
        options = None
        with contextlib.suppress(GpuFleetError):  # The clocks go back even so, and the health check reports it.
            options = settings.feature(JOB_STATS, hook_type)
        if options is None:
            return 0
        from . import stats

        hook = stats.prolog if hook_type == PROLOG else stats.epilog
        return hook(_job(), options, self._driver, self._log(stats.TAG))

    def _health(self, hook_type: str, job: str | None) -> int:
        options = settings.feature(HEALTH, hook_type)
        return health.check(hook_type, options, self._driver, Log(health.TAG, job, self._to_syslog)) if options else 0


def _job() -> str:
    job = os.environ.get("SLURM_JOB_ID", "")
    if not (job.isascii() and job.isdigit()):
        raise Invalid(f"SLURM_JOB_ID is {quoted(job)}, not a job's number. This command is for slurmd to run.")
    return job
