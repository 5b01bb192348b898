"""The prolog and epilog that let an exclusive job which asked for the gres nvgpufreq set application clocks."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Sequence

from .. import _holds
from .._errors import GpuFleetError
from .._files import read_document, remove, write_document
from .._locks import Busy
from .._nvml import Driver
from .._store import run_dir, writer_lock
from .._worker import with_nvml
from . import clocks, controller, settings
from .clocks import LOAN
from .log import Log
from .settings import NVGPUFREQ

TAG = "SLURM-NVGPUFREQ"
LOCK_WAIT = 15.0


def outcome_path() -> Path:
    """/var/run/nvgpufreq.run, since /var/run is /run."""
    return run_dir().parent / "nvgpufreq.run"


def prolog(job: str, point: str, driver: Driver, log: Log) -> int:
    """Returns 2 if the job must not start here."""
    if LOAN.path.exists():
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
        _lift(job, point, driver, log)
    return log.status


def epilog(job: str, driver: Driver, log: Log) -> int:
    """Returns 2 if the node is unfit and could not be drained from here."""
    with contextlib.suppress(GpuFleetError):  # restore reports a damaged record.
        loan = LOAN.load()
        if loan is None or loan["job"] != job:
            _forget(job)
            return 0
    failure = restore(driver, log)
    return 2 if failure and not controller.drain(failure, log) else log.status


def restore(driver: Driver, log: Log) -> str | None:
    """Ends the loan, whichever job has it. After a failure it returns the reason, and keeps what is left to do."""
    with contextlib.ExitStack() as stack:
        try:
            with contextlib.suppress(Busy):  # The hold keeps other writers off these settings.
                stack.enter_context(writer_lock(wait=LOCK_WAIT))
            stack.callback(_holds.release, NVGPUFREQ)
            stack.callback(remove, outcome_path())
            loan = LOAN.load() or {"gpus": {}}
            before = loan["gpus"]
            failures = with_nvml(driver, lambda nvml: clocks.restore(nvml, before)) if before else {}
            LOAN.save({**loan, "gpus": {uuid: before[uuid] for uuid in failures}} if failures else None)
        except GpuFleetError as error:
            failures = {"": str(error)}
    for text in failures.values():
        log.error(f"Cannot restore the clocks: {text}")
    if failures:
        return f"nvgpufreq: cannot restore the clocks: {next(iter(failures.values()))}"
    log.info(f"Restored the restriction and the application clocks of {len(before)} GPUs.")
    return None


def restrict(driver: Driver, log: Log) -> int:
    """The state between jobs, on every GPU that has the restriction."""
    from .._engine import apply  # Only the boot unit pays for this import.

    policy = {"api_restriction": {"application_clocks": "restricted"}, "on_unsupported": "skip", "on_lost": "skip"}
    log.info(f"Restricted the application clocks of {len(apply(policy, driver)['changes'])} more GPUs.")
    return 0


def _lift(job: str, point: str, driver: Driver, log: Log) -> None:
    lifted: list[str] = []
    try:
        with writer_lock(wait=LOCK_WAIT):
            # The role turns the feature off under this lock, and then no epilog would follow.
            if settings.feature(NVGPUFREQ, point) is None:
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


def _forget(job: str) -> None:
    """Removes the outcome, unless it is that of another job on this node."""
    with contextlib.suppress(GpuFleetError):
        outcome = read_document(outcome_path())
        if outcome is None or outcome.get("job") != job:
            return
    remove(outcome_path())
