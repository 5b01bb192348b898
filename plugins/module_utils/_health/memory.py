"""Checks of a GPU's memory. Aggregate ECC counts are never read: they stay on a board long after its repair."""

from __future__ import annotations

import ctypes
from typing import Iterator

from .._errors import Unsupported
from .._gpu import Gpu
from .options import Options
from .verdict import FAIL, NONE, REBOOT, REPLACE, RESET, WARN, CannotTell, Problem

_CORRECTED, _UNCORRECTED = 0, 1
_VOLATILE = 0
_RETIREMENT_CAUSES = (0, 1)


def ecc_double_bit(gpu: Gpu, options: Options) -> Iterator[Problem]:
    count, most = _volatile_errors(gpu, _UNCORRECTED), options.max_double_bit_errors
    if count > most:
        yield Problem(FAIL, RESET, f"double-bit ECC errors since the last reset: {count} (limit {most}).")


def ecc_single_bit(gpu: Gpu, options: Options) -> Iterator[Problem]:
    count, most = _volatile_errors(gpu, _CORRECTED), options.max_single_bit_errors
    if count > most:
        yield Problem(WARN, NONE, f"corrected single-bit ECC errors since the last reset: {count} (limit {most}).")


def _volatile_errors(gpu: Gpu, kind: int) -> int:
    try:
        return gpu.call("GetTotalEccErrors", kind, _VOLATILE)
    except Unsupported:
        modes = gpu.maybe("GetEccMode")
        if modes and not modes[0]:
            raise CannotTell("ECC is off") from None
        raise


def ecc_sram(gpu: Gpu, options: Options) -> Iterator[Problem]:
    record = getattr(gpu.nvml.binding, "c_nvmlEccSramErrorStatus_v1_t", None)
    if record is None:
        raise CannotTell("this release of nvidia-ml-py is too old for it")
    status = record()
    gpu.call("GetSramEccErrorStatus", ctypes.byref(status))
    if status.bThresholdExceeded:
        yield Problem(FAIL, REPLACE, "its uncorrectable SRAM errors have passed the driver's threshold.")


def retired_pages(gpu: Gpu, options: Options) -> Iterator[Problem]:
    count = sum(len(gpu.call("GetRetiredPages", cause)) for cause in _RETIREMENT_CAUSES)
    if count > options.max_retired_pages:
        yield Problem(FAIL, REPLACE, f"retired memory pages: {count} (limit {options.max_retired_pages}).")
    if gpu.call("GetRetiredPagesPendingStatus"):
        yield Problem(FAIL, REBOOT, "a bad memory page stays in use until a reboot retires it.")


def row_remapping(gpu: Gpu, options: Options) -> Iterator[Problem]:
    if any(gpu.maybe("GetRepairStatus") or ()):
        yield Problem(FAIL, REBOOT, "the repair of a memory channel or a processing cluster is pending.")
    try:
        _, uncorrectable, pending, failed = gpu.call("GetRemappedRows")
    except Unsupported:
        if gpu.mig_enabled():
            raise CannotTell("the driver hides it while MIG instances exist") from None
        raise
    if failed:
        yield Problem(FAIL, REPLACE, "a bad memory row could not be remapped.")
    elif pending:
        # A row whose errors were all corrected has harmed no job, so its reset can wait.
        yield Problem(FAIL if uncorrectable else WARN, RESET, "a bad memory row stays in use until a reset remaps it.")
