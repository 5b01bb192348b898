"""Loads a job's own GPUs before or after it. The node's other GPUs may have jobs meanwhile."""

from __future__ import annotations

from .._base.errors import GpuFleetError
from .._diagnostics.request import parse_request
from .._diagnostics.results import NOT_RUN, why_not_passed
from .._diagnostics.run import diagnose
from .._health.findings import FAIL, Finding
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from . import allocation
from .log import Log
from .settings import PROLOG


def failures(hook_type: str, level: str, driver: NvmlOptions, log: Log) -> list[Finding]:
    """A warning, or a test that could not run, is only logged."""
    try:
        own, shared = with_nvml(driver, _uuids, isolate=True)
        if shared:
            log.info(f"No diagnostics on {', '.join(shared)}, which other jobs can share.")
        if not own:
            return []
        # The site's epilog, which runs after ours, may be what ends a job's leftover processes.
        request = parse_request({"gpus": own, "level": level})
        request = request._replace(idle_expected=hook_type == PROLOG, beside_jobs=True)
        # The ledger must not get the indices that a job's cgroup shows.
        diagnosis = diagnose(request, driver, remember=not allocation.is_fenced())
    except GpuFleetError as error:
        log.error(f"The diagnostics did not run: {error}")
        return []
    for finding in diagnosis["findings"]:
        (log.error if finding["severity"] == FAIL else log.warn)(f"{finding['check']}: {finding['message']}")
    for warning in diagnosis["warnings"]:
        log.warn(warning)
    if diagnosis["status"] == NOT_RUN:
        log.warn(why_not_passed(diagnosis))
    return [finding for finding in diagnosis["findings"] if finding["severity"] == FAIL]


def _uuids(nvml: Nvml) -> tuple[list[str], list[str]]:
    """Of the boards that the job has to itself, and of those that it shares."""
    boards = [(one.gpu.uuid, one.shared) for one in allocation.own_gpus(nvml) if one.gpu.uuid]
    return [uuid for uuid, shared in boards if not shared], [uuid for uuid, shared in boards if shared]
