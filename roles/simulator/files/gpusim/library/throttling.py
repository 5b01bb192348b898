"""Why a GPU's clocks are down, and for how long they have been.

clock_event_reasons is NVML's bit mask. The totals are volatile_power_violation_ns, volatile_thermal_violation_ns,
volatile_hardware_thermal_ns and volatile_power_brake_ns. Real cards count power capping while they idle far below their
limit: power_violation_share, from 0 to 1, adds that share of this machine's uptime to the total.
"""

from __future__ import annotations

import time
from ctypes import c_ulonglong

from gpusim.abi import Pointer, api, one_of, structure
from gpusim.library.activity import utilization
from gpusim.model import Gpu

IDLE = 0x1
_Violation = structure(reference=c_ulonglong, nanoseconds=c_ulonglong)


def power_violation(gpu: Gpu) -> int:
    growth = int(gpu.reading("power_violation_share", 0) * time.monotonic_ns())
    return gpu.reading("volatile_power_violation_ns", 0) + growth


def thermal_violation(gpu: Gpu) -> int:
    return gpu.reading("volatile_thermal_violation_ns", 0)


@api(deprecated=True)
def nvmlDeviceGetCurrentClocksThrottleReasons(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.reading("clock_event_reasons", 0 if utilization(gpu) else IDLE), c_ulonglong)


@api(since=535)
def nvmlDeviceGetCurrentClocksEventReasons(gpu: Gpu, out: Pointer) -> None:
    nvmlDeviceGetCurrentClocksThrottleReasons(gpu, out)


@api(deprecated=True)
def nvmlDeviceGetViolationStatus(gpu: Gpu, policy: int, out: Pointer) -> None:
    total = one_of(policy, (power_violation, thermal_violation))
    out.fill(_Violation, reference=time.time_ns() // 1000, nanoseconds=total(gpu))
