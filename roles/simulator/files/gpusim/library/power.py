"""The power limits of a GPU, and of its module: a Grace CPU with its GPUs.

Readings: out_of_band_watts is a limit that the BMC sets, and module_watts is what the module draws. The energy
counter runs at the idle draw, and volatile_load_joules is what loads have added to it.
"""

from __future__ import annotations

from ctypes import c_uint, c_ulonglong

from gpusim.abi import Pointer, api, structure
from gpusim.boards import VOLTA
from gpusim.errors import INVALID_ARGUMENT, NOT_SUPPORTED, Status
from gpusim.library.activity import milliwatts
from gpusim.model import Gpu

_GPU, _MODULE = 0, 1
_SETTINGS = ("power_limit", "module_power_limit")
_GRACE_MILLIWATTS = 130_000
_IDLE_SHARE = 0.15
_Limit = structure(version=c_uint, scope=c_uint, milliwatts=c_uint)


def limits(gpu: Gpu, scope: int = _GPU) -> list[int]:
    """Minimum, default and maximum. Like all figures here, they are milliwatts."""
    watts = {_GPU: gpu.board.watts, _MODULE: gpu.board.module_watts}.get(scope)
    if watts is None:
        raise Status(NOT_SUPPORTED)
    return [round(one * 1000) for one in watts]


def requested(gpu: Gpu, scope: int = _GPU) -> int:
    default = limits(gpu, scope)[1]
    return gpu["volatile"].get(_SETTINGS[scope], default)


def enforced(gpu: Gpu, scope: int = _GPU) -> int:
    outside = gpu.reading("out_of_band_watts", None) if scope == _GPU else None
    return requested(gpu, scope) if outside is None else min(requested(gpu), round(outside * 1000))


def draw(gpu: Gpu, scope: int) -> int:
    limits(gpu, scope)
    if scope == _GPU:
        return milliwatts(gpu)
    return round(gpu.reading("module_watts", (2 * milliwatts(gpu) + _GRACE_MILLIWATTS) / 1000) * 1000)


def _set(gpu: Gpu, scope: int, limit: int) -> None:
    low, _, high = limits(gpu, scope)
    if not low <= limit <= high:
        raise Status(INVALID_ARGUMENT)
    gpu["volatile"][_SETTINGS[scope]] = limit


@api()
def nvmlDeviceGetPowerManagementLimit(gpu: Gpu, out: Pointer) -> None:
    out.put(requested(gpu))


@api()
def nvmlDeviceGetTotalEnergyConsumption(gpu: Gpu, out: Pointer) -> None:
    if gpu.board.architecture < VOLTA:
        raise Status(NOT_SUPPORTED)
    idle = gpu.board.watts[1] * _IDLE_SHARE * gpu.seconds_since_reset()
    out.put(round(1000 * (idle + gpu.reading("volatile_load_joules", 0))), c_ulonglong)


@api()
def nvmlDeviceGetEnforcedPowerLimit(gpu: Gpu, out: Pointer) -> None:
    out.put(enforced(gpu))


@api()
def nvmlDeviceGetPowerManagementDefaultLimit(gpu: Gpu, out: Pointer) -> None:
    out.put(limits(gpu)[1])


@api()
def nvmlDeviceGetPowerManagementLimitConstraints(gpu: Gpu, low: Pointer, high: Pointer) -> None:
    low.put(limits(gpu)[0])
    high.put(limits(gpu)[2])


@api(writes=True, root=True)
def nvmlDeviceSetPowerManagementLimit(gpu: Gpu, limit: int) -> None:
    _set(gpu, _GPU, limit)


@api(writes=True, root=True, since=535)
def nvmlDeviceSetPowerManagementLimit_v2(gpu: Gpu, limit: Pointer) -> None:
    wanted = limit.to(limit.layout({2: _Limit}))
    _set(gpu, wanted.scope, wanted.milliwatts)
