"""Temperatures and their limits.

Readings: temperature, memory_temperature, and temperature_margin (T.Limit), which otherwise follows the temperature.
The margin counts to the maximum operating temperature, so slowdown begins a little below 0.
"""

from __future__ import annotations

from ctypes import c_int, c_uint

from gpusim.abi import Pointer, api, structure
from gpusim.errors import INVALID_ARGUMENT, NOT_SUPPORTED, Status
from gpusim.library.activity import utilization
from gpusim.model import Gpu

_Margin = structure(version=c_uint, margin=c_int)
_Temperature = structure(version=c_uint, sensor=c_uint, degrees=c_int)


def _usual(gpu: Gpu) -> int:
    return 31 + gpu.index + utilization(gpu) // 3


def _temperature(gpu: Gpu) -> int:
    return gpu.reading("temperature", _usual(gpu))


def memory_temperature(gpu: Gpu) -> int:
    gpu.need("memory_temperature")
    return gpu.reading("memory_temperature", _usual(gpu) + 2)


def _limit(gpu: Gpu, kind: int) -> int:
    limit = gpu.board.heat_limits[kind] if kind < len(gpu.board.heat_limits) else None
    if limit is None:
        raise Status(NOT_SUPPORTED)
    return limit


def _no_margin_at(gpu: Gpu) -> int:
    if gpu.board.no_margin_at is None:
        raise Status(NOT_SUPPORTED)
    return gpu.board.no_margin_at


def margin_limit(gpu: Gpu, kind: int) -> int:
    _no_margin_at(gpu)
    return _limit(gpu, kind)


@api(deprecated=True)
def nvmlDeviceGetTemperature(gpu: Gpu, sensor: int, out: Pointer) -> None:
    if sensor:
        raise Status(INVALID_ARGUMENT)
    out.put(_temperature(gpu))


@api(since=565)
def nvmlDeviceGetTemperatureV(gpu: Gpu, out: Pointer) -> None:
    out.fill(out.layout({1: _Temperature}), degrees=_temperature(gpu))


@api()
def nvmlDeviceGetTemperatureThreshold(gpu: Gpu, kind: int, out: Pointer) -> None:
    out.put(_limit(gpu, kind), c_int)


@api(since=570)
def nvmlDeviceGetMarginTemperature(gpu: Gpu, out: Pointer) -> None:
    margin = gpu.reading("temperature_margin", _no_margin_at(gpu) - _temperature(gpu))
    out.fill(out.layout({1: _Margin}), margin=margin)
