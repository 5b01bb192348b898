"""The quick health check around jobs and between them. Only a fault leads to a call to the controller."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from .._base import maintenance_record
from .._base.errors import Busy, GpuFleetError
from .._base.locks import writer_lock
from .._health.findings import FAIL, Finding, headline
from .._health.run import examine
from .._nvml.session import NvmlOptions
from .._slurm.node_state import MAX_REASON
from . import cgroup, controller
from .log import Log
from .settings import PERIODIC, PROLOG

TAG = "SLURM-GPUHEALTH"
PREFIX = maintenance_record.HEALTH_HOOK_REASON


def check(hook_type: str, options: dict[str, Any], driver: NvmlOptions, log: Log) -> int:
    """Returns 2 if a job must not start here, or if the node is unfit and could not be drained from here."""
    if hook_type == PERIODIC and maintenance_record.clients_stopped():
        log.info("Left out this check, because the node is under maintenance.")
        return 0
    try:
        with contextlib.ExitStack() as stack:
            if hook_type == PERIODIC:
                # Halfway through a change a GPU can look lost, and our session would block a change of MIG mode.
                stack.enter_context(writer_lock(wait=0))
            findings = _findings(driver._replace(timeout=options["timeout"]))
    except Busy:
        log.info("Left out this check, because the GPUs are being configured.")
        return 0
    except GpuFleetError as error:
        # This says nothing about the GPUs, and one bad option must not drain a whole cluster.
        log.error(f"The GPUs were not checked: {error}")
        return log.status

    faults = [one for one in findings if one["severity"] in (FAIL, options["drain_on"]) and not one["advisory"]]
    for finding in findings:
        (log.error if finding in faults else log.warn)(f"{finding['check']}: {finding['message']}")
    level = options.get("diagnostics", {}).get(hook_type)
    if level and not faults and os.environ.get("SLURM_JOB_GPUS"):
        from . import diagnostics  # Every job would pay for compiling it.

        faults = diagnostics.failures(hook_type, level, driver, log)
    if not faults:
        return log.status
    drained = controller.drain(PREFIX + headline(faults, MAX_REASON - len(PREFIX)), log)
    return 2 if hook_type == PROLOG or not drained else log.status


def _findings(driver: NvmlOptions) -> list[Finding]:
    own = cgroup.open_gpus()
    if own is None:
        return examine(driver)["findings"]
    if not own:
        return []
    # Inside a job's cgroup the other GPUs seem to be gone, and the job's have other indices. So the ledger is left
    # alone, and whatever rests on the whole node is left to the periodic check.
    findings = examine(driver, {"expected_gpus": own, "gpus": "all"}, remember=False)["findings"]
    return [_renumbered(finding) for finding in findings if _holds_in_a_cgroup(finding)]


def _renumbered(finding: Finding) -> Finding:
    """With the index that the admin sees outside the job, or none."""
    if finding["index"] is None:
        return finding
    index = cgroup.index_outside(finding["pci_bus_id"])
    message = finding["message"].replace(f"GPU {finding['index']} ", "GPU " if index is None else f"GPU {index} ", 1)
    return {**finding, "index": index, "message": message}


def _holds_in_a_cgroup(finding: Finding) -> bool:
    if finding["check"] == "gpu_count":
        return finding["severity"] == FAIL
    is_about_another_gpu = finding["index"] is None and (finding["uuid"] or finding["pci_bus_id"])
    return finding["check"] != "drift" and not is_about_another_gpu
