"""The attributes of a MIG device, from which Slurm 22.05 makes its type."""

from __future__ import annotations

from ctypes import c_uint, c_ulonglong

from gpusim.abi import MIG_DEVICE, Handle, Pointer, api, structure
from gpusim.errors import NOT_SUPPORTED, Status

_Attributes = structure(
    multiprocessors=c_uint, engines=c_uint * 5, slices=c_uint, compute_slices=c_uint, memory_mib=c_ulonglong
)


@api()
def nvmlDeviceGetAttributes_v2(device: Handle, out: Pointer) -> None:
    if device.kind != MIG_DEVICE:
        raise Status(NOT_SUPPORTED)
    instance, slices = device.instance, device.compute["slices"]
    out.fill(
        _Attributes,
        multiprocessors=instance["multiprocessors"] * slices // instance["slices"],
        slices=instance["slices"],
        compute_slices=slices,
        memory_mib=instance["memory_mib"],
    )
