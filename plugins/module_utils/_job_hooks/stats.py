"""The prolog notes the counters of a job's GPUs, and the epilog makes a record of their rise.

Nothing here calls the controller, or can fail a hook.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Iterator

from .._base.errors import FileError, GpuFleetError
from .._base.paths import boot_id
from .._monitor import open_jobs
from .._nvml.gpu import discover
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from . import allocation, counters
from .log import Log
from .settings import clock_lock

TAG = "SLURM-JOBSTATS"


def prolog(job: str, options: dict[str, Any], driver: NvmlOptions, log: Log) -> int:
    with _only_logging(log):
        if not allocation.has_gpus():
            return 0
        limited = driver._replace(timeout=options["timeout"])
        rows, readings = with_nvml(limited, _own_counters, isolate=True)
        with _only_logging(log):
            _close_missed(job, {row["uuid"] for row in rows if not row["shared"]}, options, log)
        now, who, locks = round(time.time(), 3), _who(job), _locked_clocks(job)
        may_lack_gpus = allocation.may_lack_gpus()
        rows = [{**row, "locked_mhz": locks.get(row["uuid"]), "may_lack_gpus": may_lack_gpus} for row in rows]
        open_jobs.document(job).save(
            {
                "boot": boot_id(),
                "clock": time.monotonic(),
                "epoch": counters.epoch(counters.read_log()),
                "counters": readings,
                "records": [{"time": now, "kind": "job", **row, **who, "started": now} for row in rows],
            }
        )
    return log.status


def epilog(job: str, options: dict[str, Any], driver: NvmlOptions, log: Log) -> int:
    with _only_logging(log):
        opened = open_jobs.document(job).load()
        if opened is None:  # No GPUs, or no prolog, as for an allocation that never ran a step here.
            return 0
        from . import stats_record  # The prolog does not pay for this import.

        if opened["boot"] != boot_id():
            stats_record.store(job, open_jobs.unfinished(opened), options)
            return 0
        readings = {}
        with _only_logging(log):  # The job that broke the driver is the one that people will look up.
            limited = driver._replace(timeout=options["timeout"])
            readings = with_nvml(limited, lambda nvml: _counters_of(nvml, opened["counters"]), isolate=True)
        stats_record.store(job, stats_record.finished(opened, readings), options)
    return log.status


@contextlib.contextmanager
def _only_logging(log: Log) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Not even a fault of ours may cost the job, or the hooks that follow.
        log.error(f"The job's record will be incomplete: {error if isinstance(error, GpuFleetError) else repr(error)}")


def _own_counters(nvml: Nvml) -> tuple[list[dict[str, Any]], dict[str, counters.Counters]]:
    own = [one for one in allocation.own_gpus(nvml) if one.gpu.uuid]
    rows = [
        gpu.entry(index=index, name=gpu.name, serial=gpu.serial, pci_bus_id=gpu.pci_bus_id, shared=shared)
        for gpu, index, shared in own
    ]
    return rows, {str(gpu.uuid): counters.read(gpu) for gpu, _, _ in own if not gpu.error}


def _counters_of(nvml: Nvml, uuids: dict[str, Any]) -> dict[str, counters.Counters]:
    return {str(gpu.uuid): counters.read(gpu) for gpu in discover(nvml) if gpu.uuid in uuids and not gpu.error}


def _who(job: str) -> dict[str, Any]:
    def whole(name: str) -> int | None:
        text = os.environ.get(name, "")
        return int(text) if text.isascii() and text.isdigit() else None

    # The epilog is told neither the account nor the number of restarts.
    return {
        "job": job,
        "attempt": whole("SLURM_JOB_RESTART_COUNT") or 0,
        "user": os.environ.get("SLURM_JOB_USER"),
        "uid": whole("SLURM_JOB_UID"),
        "account": os.environ.get("SLURM_JOB_ACCOUNT"),
        "partition": os.environ.get("SLURM_JOB_PARTITION"),
    }


def _locked_clocks(job: str) -> dict[str, list[int]]:
    """By UUID. Under SPANK the lock is gone before our epilog runs."""
    with contextlib.suppress(FileError):  # The epilog that lifts the lock reports it.
        if lock := clock_lock(job).load():
            return dict.fromkeys(lock["gpus"], lock["clocks"])
    return {}


def _close_missed(job: str, whole_gpus: set[str], options: dict[str, Any], log: Log) -> None:
    """A job is over if it began before this boot, if it starts anew, or if another job gets one of its GPUs."""
    for other in open_jobs.ids():
        with _only_logging(log):
            opened = open_jobs.document(other).load()
            if opened and (
                other == job
                or opened["boot"] != boot_id()
                or any(record["uuid"] in whole_gpus for record in opened["records"])
            ):
                from . import stats_record

                stats_record.store(other, open_jobs.unfinished(opened), options)
                log.info(f"Job {other} had no epilog, so its end and its energy are unknown.")
