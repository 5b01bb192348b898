"""Checks of what slows a GPU down: heat and power."""

from __future__ import annotations

import time
from typing import Iterator

from .._errors import Unsupported
from .._gpu import Gpu
from . import fields
from .options import Options
from .verdict import FAIL, NONE, WARN, CannotTell, Problem

_CORE_SENSOR = 0
_SLOWDOWN_THRESHOLD = 1
_PLAUSIBLE_DEGREES = range(50, 150)
_HARDWARE, _SOFTWARE_THERMAL, _HARDWARE_THERMAL, _POWER_BRAKE = 0x8, 0x20, 0x40, 0x80
_SHORTEST_SPAN = 3600.0  # Or a few seconds would be a large share just after boot.


def temperature(gpu: Gpu, options: Options) -> Iterator[Problem]:
    margin, least = _margin(gpu), options.min_temperature_margin
    if margin < 0:
        yield Problem(FAIL, NONE, f"it is {-margin} C above its slowdown temperature. Check the cooling.")
    elif margin < least:
        yield Problem(WARN, NONE, f"it is {margin} C from its slowdown temperature (limit {least}). Check the cooling.")


def _margin(gpu: Gpu) -> int:
    try:
        return gpu.call("GetMarginTemperature")
    except Unsupported:
        threshold = gpu.call("GetTemperatureThreshold", _SLOWDOWN_THRESHOLD)
    if threshold not in _PLAUSIBLE_DEGREES:
        raise CannotTell("the board gives its limits as margins, which this driver or nvidia-ml-py cannot read")
    return threshold - _newest(gpu, "GetTemperatureV", "GetTemperature", _CORE_SENSOR)


def _newest(gpu: Gpu, call: str, deprecated: str, *args: int) -> int:
    try:
        return gpu.call(call, *args)
    except Unsupported:
        return gpu.call(deprecated, *args)


def slowdown(gpu: Gpu, options: Options) -> Iterator[Problem]:
    reasons = _newest(gpu, "GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons")
    if reasons & _HARDWARE_THERMAL:
        yield Problem(FAIL, NONE, "heat has put it into hardware slowdown. Check the cooling.")
    elif reasons & _SOFTWARE_THERMAL:
        yield Problem(WARN, NONE, "the driver has lowered its clocks because of heat. Check the cooling.")
    if reasons & _POWER_BRAKE:
        yield Problem(FAIL, NONE, "the power brake has put it into hardware slowdown. Check the power supplies.")
    if reasons & (_HARDWARE | _HARDWARE_THERMAL | _POWER_BRAKE) == _HARDWARE:
        # nvml.h says that this bit alone also shows for a moment while clocks change.
        yield Problem(
            WARN, NONE, "it is in hardware slowdown. If that lasts, check the power supplies and the cooling."
        )


def thermal_violation(gpu: Gpu, options: Options) -> Iterator[Problem]:
    try:
        total = fields.field(gpu, fields.THERMAL_VIOLATION)
    except Unsupported:
        major = (gpu.nvml.driver_version or "").partition(".")[0]
        if not major.isdigit() or int(major) < 580:
            raise
        total = max(fields.field(gpu, number) for number in fields.THERMAL_SLOWDOWNS)
    yield from _violation(total, options.max_thermal_violation, "heat")


def power_violation(gpu: Gpu, options: Options) -> Iterator[Problem]:
    for problem in _violation(
        fields.field(gpu, fields.POWER_VIOLATION), options.max_power_violation, "its power limit"
    ):
        if gpu.call("GetPowerManagementLimit") < gpu.call("GetPowerManagementDefaultLimit"):
            raise CannotTell("the power limit is set below the default, so it is meant to hold the clocks down")
        yield problem


def _violation(nanoseconds: int, most: float, cause: str) -> Iterator[Problem]:
    # The total starts with the driver, so its share of the time since boot never overstates.
    seconds = nanoseconds / 1e9
    share = min(100.0, 100 * seconds / max(time.monotonic(), _SHORTEST_SPAN))
    if share > most:
        yield Problem(
            WARN,
            NONE,
            f"{cause} has held its clocks down for {seconds:.0f} s, {share:.1f}% of the time (limit {most:g}%).",
        )
