"""NVML's fields. The ids are written out, because an old binding lacks some and has others under moved numbers."""

from __future__ import annotations

import re
from typing import Any, Sequence

from .._base.errors import Unsupported
from .gpu import Gpu
from .session import DEPRECATED, INVALID_ARGUMENT, NOT_SUPPORTED, nvml_error

POWER_VIOLATION = 74
THERMAL_VIOLATION = 75
RECOVERY_ACTION = 230
THERMAL_SLOWDOWNS = (269, 270)  # From driver 580.82 on. Before it, these numbers are about power smoothing.
POWER_BRAKE = 271  # Likewise.

_MEMBERS = {0: "dVal", 1: "uiVal", 2: "ulVal", 3: "ullVal", 4: "sllVal", 5: "siVal"}


def has_slowdown_fields(gpu: Gpu) -> bool:
    """Whether THERMAL_SLOWDOWNS and POWER_BRAKE mean that on this driver."""
    return [int(part) for part in re.findall(r"[0-9]+", gpu.nvml.driver_version or "")] >= [580, 82]


def field(gpu: Gpu, number: int) -> int:
    """Raises as a call does: the call itself succeeds, and each field carries its own status."""
    return _value(number, gpu.call("GetFieldValues", [number])[0])


def scoped_field(gpu: Gpu, number: int, scopes: Sequence[int]) -> list[int]:
    """The field for each scope, such as a link, in one call."""
    return [_value(number, answer) for answer in gpu.call("GetFieldValues", [(number, scope) for scope in scopes])]


def _value(number: int, answer: Any) -> int:
    if answer.nvmlReturn in (NOT_SUPPORTED, DEPRECATED, INVALID_ARGUMENT):  # The last is from an older driver.
        raise Unsupported("the board or its driver does not support it")
    if answer.nvmlReturn:
        raise nvml_error(f"reading field {number} failed (NVML error {answer.nvmlReturn})", answer.nvmlReturn)
    return int(getattr(answer.value, _MEMBERS.get(answer.valueType, "uiVal")))
