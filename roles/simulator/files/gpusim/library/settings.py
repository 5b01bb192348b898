"""Persistence, ECC, the power limit, compute mode and accounting mode."""

from __future__ import annotations

from gpusim.abi import Pointer, api
from gpusim.errors import INVALID_ARGUMENT, NOT_SUPPORTED, Status
from gpusim.model import Gpu

_EXCLUSIVE_THREAD, _EXCLUSIVE_PROCESS = 1, 3


def switch(state: int) -> bool:
    if state > 1:
        raise Status(INVALID_ARGUMENT)
    return bool(state)


@api()
def nvmlDeviceGetPersistenceMode(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu["persistence"])


@api(writes=True, root=True)
def nvmlDeviceSetPersistenceMode(gpu: Gpu, state: int) -> None:
    gpu["persistence"] = switch(state)


@api()
def nvmlDeviceGetEccMode(gpu: Gpu, current: Pointer, pending: Pointer) -> None:
    gpu.need("ecc")
    current.put(gpu["ecc"]["current"])
    pending.put(gpu["ecc"]["pending"])


@api(since=510)
def nvmlDeviceGetDefaultEccMode(gpu: Gpu, out: Pointer) -> None:
    gpu.need("ecc")
    out.put(1)


@api(writes=True, root=True)
def nvmlDeviceSetEccMode(gpu: Gpu, state: int) -> None:
    gpu.need("ecc")
    gpu["ecc"]["pending"] = switch(state)


@api()
def nvmlDeviceGetPowerManagementLimit(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.setting("power_limit"))


@api()
def nvmlDeviceGetEnforcedPowerLimit(gpu: Gpu, out: Pointer) -> None:
    out.put(min(gpu.setting("power_limit"), gpu.reading("out_of_band_watts", gpu.board.watts[2]) * 1000))


@api()
def nvmlDeviceGetPowerManagementDefaultLimit(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.board.watts[1] * 1000)


@api()
def nvmlDeviceGetPowerManagementLimitConstraints(gpu: Gpu, low: Pointer, high: Pointer) -> None:
    low.put(gpu.board.watts[0] * 1000)
    high.put(gpu.board.watts[2] * 1000)


@api(writes=True, root=True)
def nvmlDeviceSetPowerManagementLimit(gpu: Gpu, milliwatts: int) -> None:
    if not gpu.board.watts[0] * 1000 <= milliwatts <= gpu.board.watts[2] * 1000:
        raise Status(INVALID_ARGUMENT)
    gpu["volatile"]["power_limit"] = milliwatts


@api()
def nvmlDeviceGetComputeMode(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.setting("compute_mode"))


@api(writes=True, root=True)
def nvmlDeviceSetComputeMode(gpu: Gpu, mode: int) -> None:
    if mode > _EXCLUSIVE_PROCESS:
        raise Status(INVALID_ARGUMENT)
    if mode == _EXCLUSIVE_THREAD or (mode == _EXCLUSIVE_PROCESS and gpu["mig"]["current"]):
        raise Status(NOT_SUPPORTED)
    gpu["volatile"]["compute_mode"] = mode


@api()
def nvmlDeviceGetAccountingMode(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.setting("accounting"))


@api(writes=True, root=True)
def nvmlDeviceSetAccountingMode(gpu: Gpu, state: int) -> None:
    if gpu["mig"]["current"]:
        raise Status(NOT_SUPPORTED)
    gpu["volatile"]["accounting"] = switch(state)
