"""MIG profiles, instances and devices as NVML has them."""

from __future__ import annotations

import contextlib
import ctypes
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from ..._base.errors import GpuFleetError, Unsupported
from ..session import INVALID_ARGUMENT, NOT_FOUND, NvmlError
from .layout import profile_name
from .placement import Profile, Slot

if TYPE_CHECKING:
    from ..gpu import Gpu

# Past the binding's own counts, since an old binding's would hide the profiles of a new driver.
_PROFILE_ENUMS = range(32)
_COMPUTE_ENUMS = range(16)
_ROOM = 64


class Instance(NamedTuple):
    """A GPU instance, with the profile id and the handle of each of its compute instances."""

    id: int
    handle: Any
    compute: list[tuple[int, Any]]


def _each(gpu: Gpu, call: str, target: Any, numbers: range, *args: int) -> Iterator[Any]:
    """The answer for each number that has one."""
    for number in numbers:
        try:
            yield gpu.call_on_part(call, target, number, *args)
        except Unsupported:
            continue
        except NvmlError as error:
            if error.code not in (INVALID_ARGUMENT, NOT_FOUND):
                raise


def _listed(gpu: Gpu, call: str, target: Any, profile_id: int, item: str) -> list[Any]:
    items, count = (gpu.nvml.structure(item) * _ROOM)(), ctypes.c_uint(_ROOM)
    gpu.call_on_part(call, target, profile_id, items, ctypes.byref(count))
    return items[: count.value]


def read_profiles(gpu: Gpu) -> dict[str, Profile]:
    """Empty if the driver tells none, as it may while MIG is off."""
    profiles = {}
    placement = "c_nvmlGpuInstancePlacement_t"
    for info in _each(gpu, "nvmlDeviceGetGpuInstanceProfileInfo", gpu.handle, _PROFILE_ENUMS):
        try:
            places = _listed(gpu, "nvmlDeviceGetGpuInstancePossiblePlacements", gpu.handle, info.id, placement)
        except Unsupported:
            continue
        if places:
            name = profile_name(info.name)
            starts = tuple(place.start for place in places)
            profiles[name] = Profile(name, info.id, info.sliceCount, info.instanceCount, starts, places[0].size)
    return profiles


def _compute_profiles(gpu: Gpu, instance: Any) -> list[Any]:
    return list(_each(gpu, "nvmlGpuInstanceGetComputeInstanceProfileInfo", instance, _COMPUTE_ENUMS, 0))


def read_instances(gpu: Gpu, profiles: dict[str, Profile]) -> dict[Slot, Instance]:
    instances = {}
    for profile in profiles.values():
        for handle in _listed(gpu, "nvmlDeviceGetGpuInstances", gpu.handle, profile.id, "c_nvmlGpuInstance_t"):
            info = gpu.call_on_part("nvmlGpuInstanceGetInfo", handle)
            compute = [
                (kind.id, part)
                for kind in _compute_profiles(gpu, handle)
                for part in _listed(
                    gpu, "nvmlGpuInstanceGetComputeInstances", handle, kind.id, "c_nvmlComputeInstance_t"
                )
            ]
            instances[Slot(profile.name, info.placement.start)] = Instance(info.id, handle, compute)
    return instances


def create(gpu: Gpu, profile: Profile, start: int) -> Any:
    placement = gpu.nvml.structure("c_nvmlGpuInstancePlacement_t")(start, profile.size)
    return gpu.call("CreateGpuInstanceWithPlacement", profile.id, ctypes.byref(placement))


def fill(gpu: Gpu, instance: Any, profile_ids: tuple[int, ...] | None) -> None:
    """Creates the given compute instances, or for None a single one that spans the GPU instance."""
    if profile_ids is None:
        kinds = _compute_profiles(gpu, instance)
        if not kinds:
            raise GpuFleetError("the driver offers no compute instance profile")
        profile_ids = (max(kinds, key=lambda kind: (kind.sliceCount, kind.multiprocessorCount)).id,)
    for profile_id in profile_ids:
        gpu.call_on_part("nvmlGpuInstanceCreateComputeInstance", instance, profile_id)


def empty(gpu: Gpu, instance: Instance) -> None:
    for _, handle in instance.compute:
        gpu.call_on_part("nvmlComputeInstanceDestroy", handle)


def destroy(gpu: Gpu, instance: Instance) -> None:
    empty(gpu, instance)
    gpu.call_on_part("nvmlGpuInstanceDestroy", instance.handle)


def device_handles(gpu: Gpu) -> Iterator[Any]:
    count = gpu.call("GetMaxMigDeviceCount") if gpu.mig_enabled() else 0
    return _each(gpu, "nvmlDeviceGetMigDeviceHandleByIndex", gpu.handle, range(count))


def devices(gpu: Gpu) -> list[dict[str, Any]]:
    """The MIG devices that jobs see. Unlike the instances, they can be listed without root."""
    call = gpu.call_on_part
    return [
        {
            "uuid": call("nvmlDeviceGetUUID", handle),
            "profile": profile_name(gpu.nvml.call_or_none("nvmlDeviceGetName", handle, gpu=gpu.index) or "") or None,
            "gpu_instance_id": call("nvmlDeviceGetGpuInstanceId", handle),
            "compute_instance_id": call("nvmlDeviceGetComputeInstanceId", handle),
            "memory_mib": call("nvmlDeviceGetMemoryInfo", handle).total >> 20,
        }
        for handle in device_handles(gpu)
    ]


def process_names(gpu: Gpu, handle: Any) -> list[str]:
    """Who runs on a GPU or a MIG device."""
    pids = {
        process.pid
        for kind in ("Compute", "Graphics")
        for process in gpu.nvml.call_or_none(f"nvmlDeviceGet{kind}RunningProcesses", handle, gpu=gpu.index) or ()
    }
    return [_process_name(pid) for pid in sorted(pids)]


def _process_name(pid: int) -> str:
    with contextlib.suppress(OSError):
        return f"{Path(f'/proc/{pid}/comm').read_text(errors='replace').strip()} (pid {pid})"
    return f"pid {pid}"


def read_users(gpu: Gpu, instances: dict[Slot, Instance]) -> dict[Slot, list[str]]:
    """The processes of each busy instance."""
    slots = {instance.id: slot for slot, instance in instances.items()}
    users: dict[Slot, list[str]] = {}
    for handle in device_handles(gpu):
        for name in process_names(gpu, handle):
            users.setdefault(slots[gpu.call_on_part("nvmlDeviceGetGpuInstanceId", handle)], []).append(name)
    return users
