"""Whether a node is fit for a job. It only reads."""

from __future__ import annotations

import functools
import math
import time
from typing import Any, Callable, Iterable

from .._errors import GpuFleetError, Invalid
from .._gpu import Gpu, discover
from .._nvml import GPU_IS_LOST, LIBRARY_NOT_FOUND, NO_PERMISSION, Driver, Nvml, NvmlError
from .._select import select
from .._worker import with_nvml
from . import memory, pcie, pending, throttling
from .drift import check_drift
from .nvlink import NvLinks
from .options import CHECKS, Options, with_stored
from .verdict import FAIL, NONE, REBOOT, WARN, CannotTell, Problem, Verdict
from .xids import check_xids

_Check = Callable[[Gpu, Options], Iterable[Problem]]

_RESET_REQUIRED = 16
_GPU_CHECKS: dict[str, _Check] = {
    check.__name__: check
    for check in (
        pending.recovery,
        memory.ecc_double_bit,
        memory.ecc_single_bit,
        memory.ecc_sram,
        memory.retired_pages,
        memory.row_remapping,
        pcie.pcie_width,
        pcie.pcie_generation,
        pcie.pcie_replays,
        throttling.temperature,
        throttling.slowdown,
        throttling.thermal_violation,
        throttling.power_violation,
        pending.pending_modes,
    )
}


def examine(driver: Driver, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """{status, findings, not_checked}, with the options laid over the node's stored ones.

    A sick driver is a finding. Bad options and faults of our own raise, because they say nothing about the GPUs.
    """
    parsed = with_stored(options)
    try:
        return with_nvml(driver, lambda nvml: _Examination(nvml, parsed, driver.timeout).run())
    except GpuFleetError as error:
        if isinstance(error, NvmlError) or error.result.get("state_unknown"):
            return _without_driver(error, parsed)
        raise


def examine_session(nvml: Nvml, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """The same in the caller's NVML session, and so under the caller's time limit."""
    parsed = with_stored(options)
    try:
        return _Examination(nvml, parsed, math.inf).run()
    except NvmlError as error:
        return _without_driver(error, parsed)


def driver_failure(error: GpuFleetError, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """The result for a caller whose own session did not start, hung or died."""
    return _without_driver(error, with_stored(options))


def _without_driver(error: GpuFleetError, options: Options) -> dict[str, Any]:
    verdict, code = Verdict(), getattr(error, "code", None)
    if code == NO_PERMISSION:
        verdict.find("driver", None, Problem(WARN, NONE, str(error)))
    elif options.expected_gpus == 0 and isinstance(error, NvmlError):
        verdict.leave_out("driver", None, f"no GPU is expected. {error}")
    else:
        verdict.find("driver", None, Problem(FAIL, NONE if code == LIBRARY_NOT_FOUND else REBOOT, str(error)))
    for check in CHECKS[1:]:
        verdict.leave_out(check, None, "it needs the driver")
    return verdict.result()


class _Examination:
    def __init__(self, nvml: Nvml, options: Options, seconds: float) -> None:
        self._nvml = nvml
        self._options = options
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._verdict = Verdict()

    def run(self) -> dict[str, Any]:
        for check in (check for check in CHECKS if check in self._options.skip_checks):
            self._verdict.leave_out(check, None, "it is turned off")
        gpus = discover(self._nvml)
        selected = self._select(gpus)
        self._attempt("gpu_count", None, lambda: self._count(len(gpus)), needs_nvml=False)
        checks: dict[str, _Check] = {**_GPU_CHECKS, "nvlink": NvLinks(gpus)}
        for gpu in selected:
            self._examine(gpu, checks)
        self._attempt("xid", None, lambda: check_xids(self._verdict, gpus, selected, self._options), needs_nvml=False)
        self._attempt("drift", None, lambda: check_drift(self._verdict, self._nvml, selected))
        return self._verdict.result()

    def _select(self, gpus: list[Gpu]) -> list[Gpu]:
        if self._options.gpus is None or not gpus:
            return gpus
        selection = select(self._options.gpus, gpus)
        # Where GPUs are missing, the selector probably means one of them, and the count reports that.
        if selection.unmatched and len(gpus) >= (self._options.expected_gpus or 0):
            raise Invalid(selection.unmatched[0])
        return selection.gpus

    def _count(self, count: int) -> Iterable[Problem]:
        expected = self._options.expected_gpus
        if expected is None:
            if count:
                raise CannotTell("expected_gpus is not set")
            yield Problem(FAIL, REBOOT, "The driver finds no GPU. Read dmesg for the cause.")
        elif count < expected:
            yield Problem(FAIL, REBOOT, f"The driver finds {count} of the {expected} expected GPUs.")
        elif count > expected:
            yield Problem(WARN, NONE, f"The driver finds more GPUs than expected: {count}, not {expected}.")

    def _examine(self, gpu: Gpu, checks: dict[str, _Check]) -> None:
        for name, check in checks.items():
            self._attempt(name, gpu, functools.partial(check, gpu, self._options))
        if gpu.error and "lost" not in self._options.skip_checks:
            if gpu.error.startswith("is lost"):
                self._verdict.find("lost", gpu, Problem(FAIL, REBOOT, f"it {gpu.error}."))
            else:  # A job's cgroup hides the GPUs of other jobs.
                self._verdict.leave_out("lost", gpu, f"the GPU {gpu.error}")

    def _attempt(
        self, name: str, gpu: Gpu | None, check: Callable[[], Iterable[Problem] | None], needs_nvml: bool = True
    ) -> None:
        """Runs one check. Whatever keeps it from running is listed, and is no finding unless it names a fault."""
        if name in self._options.skip_checks:
            return
        try:
            if gpu and gpu.error:
                raise CannotTell(f"the GPU {gpu.error.partition(':')[0]}")
            if needs_nvml and time.monotonic() > self._deadline:
                slow = f"The driver answers so slowly that the checks did not end within {self._seconds:g} s."
                self._verdict.find("driver", None, Problem(WARN, NONE, slow))
                raise CannotTell("the time limit was reached")
            for problem in check() or ():
                self._verdict.find(name, gpu, problem)
        except GpuFleetError as error:
            self._verdict.leave_out(name, gpu, str(error))
            code = getattr(error, "code", None)
            if gpu and code == GPU_IS_LOST:
                gpu.error = f"is lost: {error}"
            elif gpu and code == _RESET_REQUIRED and "recovery" not in self._options.skip_checks:
                self._verdict.find("recovery", gpu, pending.NEEDS_RESET)
