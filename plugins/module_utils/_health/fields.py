"""NVML's fields. The ids are written out, because an old binding lacks some and has others under moved numbers."""

from __future__ import annotations

from .._errors import Unsupported
from .._gpu import Gpu
from .._nvml import INVALID_ARGUMENT, NOT_SUPPORTED, NvmlError

POWER_VIOLATION = 74
THERMAL_VIOLATION = 75
RECOVERY_ACTION = 230
THERMAL_SLOWDOWNS = (269, 270)  # From driver 580 on. Before it, these numbers are about power smoothing.

_MEMBERS = {0: "dVal", 1: "uiVal", 2: "ulVal", 3: "ullVal", 4: "sllVal"}


def field(gpu: Gpu, number: int) -> int:
    """Raises as a call does: the call itself succeeds, and each field carries its own status."""
    (answer,) = gpu.call("GetFieldValues", [number])
    if answer.nvmlReturn in (NOT_SUPPORTED, INVALID_ARGUMENT):  # The second is a driver that predates the field.
        raise Unsupported("the board or its driver does not support it")
    if answer.nvmlReturn:
        raise NvmlError(f"reading field {number} failed (NVML error {answer.nvmlReturn})", answer.nvmlReturn)
    return int(getattr(answer.value, _MEMBERS.get(answer.valueType, "uiVal")))
