"""The prolog and epilog of a job that asks for a clock with --comment=gpufreq=MHZ."""

from __future__ import annotations

import contextlib
import os
from typing import Collection, Sequence

from .._base.errors import FileError, GpuFleetError, Invalid, Unsupported
from .._base.files import remove
from .._base.locks import writer_lock
from .._base.store import write_document
from .._base.values import counted
from .._nvml.session import NvmlOptions
from .._nvml.worker import with_nvml
from .._policy import holds
from . import allocation, clock_locks, clock_request, controller, settings
from .log import Log
from .restoring import LOCK_WAIT, drain_reason, lock_if_free
from .settings import NVGPUFREQ, clock_lock, jobs_with_locks, lock_outcome_path

_ONE_TYPE = "If the job has GPUs of several types on this node, only those of one type are locked."


def prolog(job: str, hook_type: str, driver: NvmlOptions, log: Log) -> int:
    """Returns 2 if the job must not start here."""
    failure = _unlock_missed(job, driver, log)
    try:
        # Only this copy counts, which Slurm made as the job started. Its owner can change the comment at any time.
        clocks = None if failure else clock_request.requested(os.environ.get("SLURM_JOB_COMMENT", ""))
        if clocks:
            uuids = _lock(job, hook_type, clocks, driver)
            log.info(f"Locked {counted(len(uuids), 'GPU')} at {clock_request.show(clocks)}.")
            _tell(job, "locked", [_ONE_TYPE] if allocation.may_lack_gpus() else [], uuids, clocks)
    except GpuFleetError as error:
        text = f"No clock is locked. {error.message.rstrip('.')}."
        log.warn(text)
        failure = unlock(job, driver, log)
        kinds = {Invalid: "refused", Unsupported: "unsupported"}
        with contextlib.suppress(FileError):  # The log has it.
            _tell(job, kinds.get(type(error), "failed"), [text])
    if failure:
        controller.drain(failure, log)
    return 2 if failure else log.status


def epilog(job: str, driver: NvmlOptions, log: Log) -> int:
    """Returns 2 if the node is unfit and could not be drained from here."""
    failure = unlock(job, driver, log)
    with contextlib.suppress(FileError):  # The next boot removes it.
        remove(lock_outcome_path(job))
    return 2 if failure and not controller.drain(failure, log) else log.status


def unlock(job: str, driver: NvmlOptions, log: Log, only: Collection[str] | None = None) -> str | None:
    """Takes a job's locks off its GPUs. After a failure it returns the reason, and keeps what is left to do."""
    if not clock_lock(job).path.exists():
        return None
    try:
        with lock_if_free(log):
            saved = clock_lock(job).load() or {"gpus": {}}
            due = {uuid: state for uuid, state in saved["gpus"].items() if only is None or uuid in only}
            failures = with_nvml(driver, lambda nvml: clock_locks.unlock(nvml, due), isolate=True) if due else {}
            left = {uuid: state for uuid, state in saved["gpus"].items() if uuid in failures or uuid not in due}
            holds.release(clock_locks.hold_name(job))
            clock_lock(job).save({**saved, "gpus": left} if left else None)
    except GpuFleetError as error:
        failures = {"": str(error)}
    if failures:
        return drain_reason(failures, log)
    log.info(f"Restored the clocks of {counted(len(due), 'GPU')} after job {job}.")
    return None


def _unlock_missed(job: str, driver: NvmlOptions, log: Log) -> str | None:
    """A lock on a GPU that this job now has is that of a job whose epilog did not run, or failed."""
    others = jobs_with_locks()
    if not others or not allocation.has_gpus():
        return None
    try:
        own = set(with_nvml(driver, lambda nvml: [one.gpu.uuid for one in allocation.own_gpus(nvml)], isolate=True))
    except GpuFleetError as error:
        log.warn(f"Cannot tell whether an earlier job has left its clocks on these GPUs: {error}")
        return None
    for other in others:
        try:
            left = set((clock_lock(other).load() or {"gpus": {}})["gpus"])
        except FileError as error:
            return f"nvgpufreq: cannot restore the clocks: {error}"
        if left and (other == job or left & own):
            log.warn(f"The clocks of job {other} were never restored. Restoring them now.")
            # Inside the job's cgroup its other GPUs cannot be reached. The next job on each sees to it.
            if failure := unlock(other, driver, log, left & own if allocation.is_fenced() else None):
                return failure
    return None


def _lock(job: str, hook_type: str, clocks: tuple[int, int], driver: NvmlOptions) -> list[str]:
    _check_allowed(hook_type, clocks)
    with writer_lock(wait=LOCK_WAIT):
        # The role turns the feature off under this lock, and then no epilog would follow.
        _check_allowed(hook_type, clocks)
        return with_nvml(driver, lambda nvml: clock_locks.lock(nvml, job, clocks), isolate=True)


def _check_allowed(hook_type: str, clocks: tuple[int, int]) -> None:
    allowed = (settings.feature(NVGPUFREQ, hook_type) or {}).get("clock_range")
    if not allowed:
        raise Invalid("This node does not offer gpufreq: the site has not set slurm_nvgpufreq_clock_range.")
    if clocks[0] < allowed[0] or clocks[1] > allowed[1]:
        raise Invalid(f"The job asks for {clock_request.show(clocks)}. Allowed here: {clock_request.show(allowed)}.")
    if not allocation.has_gpus():
        raise Invalid("The job has no GPU on this node. Ask for one, as with --gres=gpu:1.")


def _tell(
    job: str, outcome: str, messages: Sequence[str], gpus: Sequence[str] = (), clocks: tuple[int, int] | None = None
) -> None:
    document = {"job": job, "outcome": outcome, "mhz": clocks, "gpus": list(gpus), "messages": list(messages)}
    write_document(lock_outcome_path(job), document)
