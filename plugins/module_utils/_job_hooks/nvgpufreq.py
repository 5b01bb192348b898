"""The prolog and epilog that let an exclusive job which asked for the gres nvgpufreq set application clocks."""

from __future__ import annotations

import contextlib
from typing import Sequence

from .._base.errors import FileError, GpuFleetError
from .._base.files import remove
from .._base.locks import writer_lock
from .._base.store import read_document, write_document
from .._nvml.session import NvmlOptions
from .._nvml.worker import with_nvml
from .._policy import holds
from . import clocks, controller, settings
from .log import Log
from .restoring import LOCK_WAIT, drain_reason, lock_if_free
from .settings import NVGPUFREQ, SAVED_CLOCKS, outcome_path

TAG = "SLURM-NVGPUFREQ"


def prolog(job: str, hook_type: str, driver: NvmlOptions, log: Log) -> int:
    """Returns 2 if the job must not start here."""
    if SAVED_CLOCKS.path.exists():
        log.warn("An earlier job's clocks were never restored. Restoring them now.")
        if failure := restore(driver, log):
            controller.drain(failure, log)
            return 2
    try:
        request = controller.request(job)
        shared = controller.why_shared(request) if request.asked else None
    except GpuFleetError as error:
        text = f"Nothing is lifted, because the controller cannot be asked about the job: {error}"
        log.error(text)
        if not outcome_path().exists():
            _tell(job, "unknown", [text])
        return log.status
    if shared:
        text = f"Nothing is lifted, because the job does not hold the node exclusively ({shared}). Add --exclusive."
        log.warn(text)
        _tell(job, "not_exclusive", [text])
    elif request.asked:
        _unrestrict(job, hook_type, driver, log)
    return log.status


def epilog(job: str, driver: NvmlOptions, log: Log) -> int:
    """Returns 2 if the node is unfit and could not be drained from here."""
    with contextlib.suppress(FileError):  # restore reports a damaged record.
        saved = SAVED_CLOCKS.load()
        if saved is None or saved["job"] != job:
            _remove_outcome(job)
            return 0
    failure = restore(driver, log)
    return 2 if failure and not controller.drain(failure, log) else log.status


def restore(driver: NvmlOptions, log: Log) -> str | None:
    """Puts the saved clocks back. After a failure it returns the reason, and keeps what is left to do."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(lock_if_free(log))
            stack.callback(holds.release, NVGPUFREQ)
            stack.callback(remove, outcome_path())
            saved = SAVED_CLOCKS.load() or {"gpus": {}}
            before = saved["gpus"]
            failures = with_nvml(driver, lambda nvml: clocks.restore(nvml, before), isolate=True) if before else {}
            SAVED_CLOCKS.save({**saved, "gpus": {uuid: before[uuid] for uuid in failures}} if failures else None)
        except GpuFleetError as error:
            failures = {"": str(error)}
    if failures:
        return drain_reason(failures, log)
    log.info(f"Restored the restriction and the application clocks of {len(before)} GPUs.")
    return None


def restrict(driver: NvmlOptions, log: Log) -> int:
    """The state between jobs, on every GPU that has the restriction."""
    from .._policy.apply import apply

    policy = {"api_restriction": {"application_clocks": "restricted"}, "on_unsupported": "skip", "on_lost": "skip"}
    log.info(f"Restricted the application clocks of {len(apply(policy, driver)['changes'])} more GPUs.")
    return 0


def _unrestrict(job: str, hook_type: str, driver: NvmlOptions, log: Log) -> None:
    lifted: list[str] = []
    try:
        with writer_lock(wait=LOCK_WAIT):
            # The role turns the feature off under this lock, and then no epilog would follow.
            if settings.feature(NVGPUFREQ, hook_type) is None:
                raise GpuFleetError("nvgpufreq has just been turned off on this node.")
            lifted, warnings = with_nvml(driver, lambda nvml: clocks.lift(nvml, job))
    except GpuFleetError as error:
        text = f"Cannot lift the restriction: {error}"
        log.error(text)
        _tell(job, "failed", [text])
        return
    for warning in warnings:
        log.warn(warning)
    if lifted:
        log.info(f"Lifted the restriction on application clocks on {len(lifted)} GPUs.")
    _tell(job, "unsupported" if not lifted else "partly_lifted" if warnings else "lifted", warnings, lifted)


def _tell(job: str, outcome: str, messages: Sequence[str], gpus: Sequence[str] = ()) -> None:
    write_document(outcome_path(), {"job": job, "outcome": outcome, "gpus": list(gpus), "messages": list(messages)})


def _remove_outcome(job: str) -> None:
    """Removes the outcome, unless it is that of another job on this node."""
    with contextlib.suppress(FileError):
        outcome = read_document(outcome_path())
        if outcome is None or outcome.get("job") != job:
            return
    remove(outcome_path())
