"""The quick health check around jobs and between them. Only a fault leads to a call to the controller."""

from __future__ import annotations

import contextlib
from typing import Any

from .._errors import GpuFleetError
from .._health.check import examine
from .._locks import Busy
from .._nvml import Driver
from .._store import writer_lock
from . import controller
from .log import Log
from .settings import PERIODIC, PROLOG

TAG = "SLURM-GPUHEALTH"


def check(point: str, options: dict[str, Any], driver: Driver, log: Log) -> int:
    """Returns 2 if a job must not start here, or if the node is unfit and could not be drained from here."""
    try:
        with contextlib.ExitStack() as stack:
            if point == PERIODIC:
                # Halfway through a change a GPU can look lost, and our session would block a change of MIG mode.
                stack.enter_context(writer_lock(wait=0))
            findings = examine(driver._replace(timeout=options["timeout"]))["findings"]
    except Busy:
        log.info("Left out this check, because the GPUs are being configured.")
        return 0
    except GpuFleetError as error:
        # This says nothing about the GPUs, and one bad option must not drain a whole cluster.
        log.error(f"The GPUs were not checked: {error}")
        return log.status

    faults = [finding for finding in findings if finding["severity"] in ("fail", options["drain_on"])]
    for finding in findings:
        (log.error if finding in faults else log.warn)(f"{finding['check']}: {finding['message']}")
    if not faults:
        return log.status
    more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
    drained = controller.drain(f"gpufleet health{more}: {faults[0]['check']}: {faults[0]['message']}", log)
    return 2 if point == PROLOG or not drained else log.status
