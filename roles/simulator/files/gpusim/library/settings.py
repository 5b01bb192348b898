"""Persistence, ECC, compute mode and accounting mode."""

from __future__ import annotations

from gpusim.abi import GPU, MIG_DEVICE, Handle, Pointer, api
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
def nvmlDeviceGetComputeMode(device: Handle, out: Pointer) -> None:
    whole = device.expect(GPU, MIG_DEVICE).kind == GPU
    out.put(device.gpu.setting("compute_mode") if whole else device.compute.get("compute_mode", 0))


@api(writes=True, root=True)
def nvmlDeviceSetComputeMode(device: Handle, mode: int) -> None:
    """Each MIG device has a mode of its own."""
    gpu, whole = device.gpu, device.expect(GPU, MIG_DEVICE).kind == GPU
    if mode > _EXCLUSIVE_PROCESS:
        raise Status(INVALID_ARGUMENT)
    if mode == _EXCLUSIVE_THREAD or (mode == _EXCLUSIVE_PROCESS and whole and gpu["mig"]["current"]):
        raise Status(NOT_SUPPORTED)
    (gpu["volatile"] if whole else device.compute)["compute_mode"] = mode


@api()
def nvmlDeviceGetAccountingMode(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.setting("accounting"))


@api(writes=True, root=True)
def nvmlDeviceSetAccountingMode(gpu: Gpu, state: int) -> None:
    if gpu["mig"]["current"]:
        raise Status(NOT_SUPPORTED)
    gpu["volatile"]["accounting"] = switch(state)
