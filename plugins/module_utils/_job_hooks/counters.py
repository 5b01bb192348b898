"""A board's running totals of energy and throttling, and what tells that they have started anew."""

from __future__ import annotations

import contextlib
from typing import TypedDict

from .._base.errors import FileError
from .._base.sysfs import sys_dir
from .._health import kernel_log
from .._health.observations import LAST_RESET
from .._nvml import fields
from .._nvml.gpu import Gpu
from .._nvml.session import NVML_ERRORS

# By the history's names for the reasons.
_THROTTLING = {"power_cap": fields.POWER_VIOLATION, "sw_thermal": fields.THERMAL_VIOLATION}
_NEWER_THROTTLING = {"hw_thermal": fields.THERMAL_SLOWDOWNS[1], "power_brake": fields.POWER_BRAKE}


class Counters(TypedDict):
    millijoules: int | None
    throttled_ns: dict[str, int]
    persistent: bool
    power_limit_mw: int | None


def read(gpu: Gpu) -> Counters:
    is_newer = fields.has_slowdown_fields(gpu)
    throttled = {}
    for reason, number in {**_THROTTLING, **(_NEWER_THROTTLING if is_newer else {})}.items():
        with contextlib.suppress(*NVML_ERRORS):
            throttled[reason] = fields.field(gpu, number)
    return {
        "millijoules": gpu.call_or_none("GetTotalEnergyConsumption"),
        "throttled_ns": throttled,
        "persistent": bool(gpu.call_or_none("GetPersistenceMode")),
        "power_limit_mw": gpu.call_or_none("GetEnforcedPowerLimit"),
    }


class Epoch(TypedDict):
    """Where the driver's life and the kernel's log stand. Each is None where it cannot be read, or never happened."""

    module: int | None  # The inode of its folder in sysfs, which a reload makes anew.
    loaded: float | None
    reset: float | None
    logged: int  # The sequence number of the last fault in the log.


def read_log() -> kernel_log.KernelLog | None:
    with contextlib.suppress(FileError):
        return kernel_log.read()
    return None


def epoch(log: kernel_log.KernelLog | None) -> Epoch:
    module = reset = None
    with contextlib.suppress(OSError):
        module = (sys_dir() / "module/nvidia").stat().st_ino
    with contextlib.suppress(FileError):
        reset = (LAST_RESET.load() or {}).get("time")
    return {
        "module": module,
        "loaded": log.driver_loaded if log else None,
        "reset": reset,
        "logged": log.entries[-1].sequence if log and log.entries else -1,
    }


def has_restarted(before: Epoch, after: Epoch) -> bool:
    # The log may have lost the line about the load since.
    is_reloaded = after["loaded"] not in (None, before["loaded"]) or after["module"] != before["module"]
    return is_reloaded or after["reset"] != before["reset"]
