"""MIG mode, GPU instances, compute instances and the devices that they make.

The reading minor_after_mig is the minor number that the GPU gets at its next change of mode. A GPU that has this number
gets the old one.
"""

from __future__ import annotations

from ctypes import c_char, c_size_t, c_uint, c_ulonglong

from gpusim.abi import COMPUTE_INSTANCE, GPU, GPU_INSTANCE, MIG_DEVICE, Handle, Pointer, api, make_handle, structure
from gpusim.boards import AMPERE, MigProfile
from gpusim.errors import (
    IN_USE,
    INSUFFICIENT_RESOURCES,
    INVALID_ARGUMENT,
    NOT_FOUND,
    NOT_SUPPORTED,
    RESET_REQUIRED,
    Status,
)
from gpusim.library.settings import switch
from gpusim.model import Gpu, make_uuid
from gpusim.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LAST_ENUM, _LAST_COMPUTE_ENUM = 17, 7
COMPUTE_SLICES = {0: 1, 1: 2, 2: 3, 3: 4, 4: 7}  # By profile id, which here equals the enum.
_FIRST_IDS = {1: 7, 2: 3, 3: 1, 4: 1, 7: 1}
_EXCLUSIVE_PROCESS = 3
_PASS_THROUGH = 1

_Placement = structure(start=c_uint, size=c_uint)
_InstanceInfo = structure(device=c_size_t, id=c_uint, profile=c_uint, start=c_uint, size=c_uint)
_ComputeInfo = structure(device=c_size_t, instance=c_size_t, id=c_uint, profile=c_uint)
_ProfileInfo = structure(
    version=c_uint,
    id=c_uint,
    p2p=c_uint,
    slices=c_uint,
    most=c_uint,
    multiprocessors=c_uint,
    engines=c_uint * 5,
    memory_mib=c_ulonglong,
    name=c_char * 96,
)
_ComputeProfileInfo = structure(
    version=c_uint, id=c_uint, slices=c_uint, most=c_uint, multiprocessors=c_uint, engines=c_uint * 5, name=c_char * 96
)


@api()
def nvmlDeviceGetMigMode(gpu: Gpu, current: Pointer, pending: Pointer) -> None:
    gpu.need("mig")
    current.put(gpu["mig"]["current"])
    pending.put(gpu["mig"]["pending"])


@api(writes=True, root=True)
def nvmlDeviceSetMigMode(session: Session, gpu: Gpu, state: int, activation: Pointer) -> None:
    gpu.need("mig")
    mig, needs_reset = gpu["mig"], gpu.board.architecture == AMPERE
    mig["pending"] = switch(state)
    activation.put(0)
    if mig["pending"] == mig["current"]:
        return
    if mig["instances"] or (gpu.jobs() and not needs_reset):
        raise Status(IN_USE)
    if not needs_reset:
        mig["current"] = mig["pending"]
        gpu["volatile"].pop("accounting", None)
        if gpu.setting("compute_mode") == _EXCLUSIVE_PROCESS:
            del gpu["volatile"]["compute_mode"]
    elif session.others_hold(gpu):
        activation.put(IN_USE)
    elif gpu.reading("virtualization", 0) == _PASS_THROUGH:
        activation.put(RESET_REQUIRED)
    else:
        gpu.reset()
    if mig["pending"] == mig["current"]:
        _renumber(gpu)


def _renumber(gpu: Gpu) -> None:
    old, new = gpu["minor"], gpu["readings"].pop("minor_after_mig", gpu["minor"])
    for other in gpu.node.gpus:
        if other["minor"] == new:
            other["minor"] = old
    gpu["minor"] = new


def _profiles(gpu: Gpu) -> list[MigProfile]:
    """nvml.h lets a driver hide the profiles while MIG is off. Here Ampere does, and later boards do not."""
    gpu.need("mig")
    if not gpu["mig"]["current"] and gpu.board.architecture == AMPERE:
        raise Status(NOT_SUPPORTED)
    return gpu.board.mig


def _slices(gpu: Gpu) -> int:
    return max((profile.slices for profile in gpu.board.mig), default=0)


def _profile(gpu: Gpu, profile_id: int) -> MigProfile:
    for profile in _profiles(gpu):
        if profile.id == profile_id:
            return profile
    raise Status(INVALID_ARGUMENT)


def _need_mode(gpu: Gpu) -> None:
    if not gpu["mig"]["current"]:
        raise Status(NOT_SUPPORTED)


@api(since=510)
def nvmlDeviceGetGpuInstanceProfileInfoV(gpu: Gpu, enum: int, out: Pointer) -> None:
    profile = next((profile for profile in _profiles(gpu) if profile.enum == enum), None)
    if profile is None:
        raise Status(INVALID_ARGUMENT if enum > _LAST_ENUM else NOT_SUPPORTED)
    fields = {name: getattr(profile, name) for name in ("id", "slices", "most", "multiprocessors", "memory_mib")}
    out.fill(_ProfileInfo, name=f"MIG {profile.name}".encode(), **fields)


@api()
def nvmlDeviceGetGpuInstancePossiblePlacements_v2(gpu: Gpu, profile_id: int, out: Pointer, count: Pointer) -> None:
    profile = _profile(gpu, profile_id)
    count.put(len(profile.starts))
    if out.address:
        out.put_list([_Placement(start, profile.size) for start in profile.starts], count, _Placement)


def new_instance(number: int, profile: MigProfile, start: int) -> dict[str, Any]:
    shape = {name: getattr(profile, name) for name in ("size", "slices", "memory_mib", "multiprocessors")}
    return {"id": number, "profile": profile.name, "profile_id": profile.id, "start": start, "compute": [], **shape}


def _create(gpu: Gpu, profile: MigProfile, starts: list[int], out: Pointer) -> None:
    _need_mode(gpu)
    instances = gpu["mig"]["instances"]
    taken = {one["start"] + offset for one in instances for offset in range(one["size"])}
    free = [start for start in starts if taken.isdisjoint(range(start, start + profile.size))]
    alike = sum(one["profile_id"] == profile.id for one in instances)
    if not free or alike >= profile.most or sum(one["slices"] for one in instances) + profile.slices > _slices(gpu):
        raise Status(INSUFFICIENT_RESOURCES)
    number = min(set(range(_FIRST_IDS[profile.slices], 15)) - {one["id"] for one in instances})
    instances.append(new_instance(number, profile, free[0]))
    out.put(make_handle(gpu, GPU_INSTANCE, number), c_size_t)


@api(writes=True, root=True)
def nvmlDeviceCreateGpuInstance(gpu: Gpu, profile_id: int, out: Pointer) -> None:
    profile = _profile(gpu, profile_id)
    _create(gpu, profile, profile.starts, out)


@api(writes=True, root=True)
def nvmlDeviceCreateGpuInstanceWithPlacement(gpu: Gpu, profile_id: int, where: Pointer, out: Pointer) -> None:
    profile, placement = _profile(gpu, profile_id), where.to(_Placement)
    if placement.start not in profile.starts or placement.size != profile.size:
        raise Status(INVALID_ARGUMENT)
    _create(gpu, profile, [placement.start], out)


def _put_handles(handles: list[int], out: Pointer, count: Pointer) -> None:
    count.put(len(handles))  # These calls trust the array to be large enough.
    out.put_list(handles, count, c_size_t)


@api(root=True)
def nvmlDeviceGetGpuInstances(gpu: Gpu, profile_id: int, out: Pointer, count: Pointer) -> None:
    _profile(gpu, profile_id)
    _need_mode(gpu)
    found = [one for one in gpu["mig"]["instances"] if one["profile_id"] == profile_id]
    _put_handles([make_handle(gpu, GPU_INSTANCE, one["id"]) for one in found], out, count)


@api(root=True)
def nvmlGpuInstanceGetInfo(handle: Handle, out: Pointer) -> None:
    one = handle.expect(GPU_INSTANCE).instance
    fields = {name: one[name] for name in ("id", "start", "size")}
    out.fill(_InstanceInfo, device=make_handle(handle.gpu), profile=one["profile_id"], **fields)


@api(writes=True, root=True)
def nvmlGpuInstanceDestroy(handle: Handle) -> None:
    if handle.expect(GPU_INSTANCE).instance["compute"]:
        raise Status(IN_USE)
    handle.gpu["mig"]["instances"].remove(handle.instance)


def _compute_profile(handle: Handle, number: int) -> tuple[int, str]:
    """Its slices and its name."""
    instance, slices = handle.expect(GPU_INSTANCE).instance, COMPUTE_SLICES.get(number)
    if slices is None or slices > instance["slices"]:
        raise Status(INVALID_ARGUMENT if number > _LAST_COMPUTE_ENUM else NOT_SUPPORTED)
    return slices, _compute_name(instance, slices)


def _compute_name(instance: dict[str, Any], slices: int) -> str:
    return instance["profile"] if slices == instance["slices"] else f"{slices}c.{instance['profile']}"


def new_compute_instance(instance: dict[str, Any], number: int, profile_id: int, uuid: str) -> dict[str, Any]:
    slices = COMPUTE_SLICES[profile_id]
    name = _compute_name(instance, slices)
    return {"id": number, "profile_id": profile_id, "slices": slices, "name": name, "uuid": uuid}


@api(since=510)
def nvmlGpuInstanceGetComputeInstanceProfileInfoV(handle: Handle, enum: int, engines: int, out: Pointer) -> None:
    slices, name = _compute_profile(handle, enum)
    whole = handle.instance
    multiprocessors = whole["multiprocessors"] * slices // whole["slices"]
    fields = {"slices": slices, "most": whole["slices"] // slices, "multiprocessors": multiprocessors}
    out.fill(_ComputeProfileInfo, id=enum, name=f"MIG {name}".encode(), **fields)


@api(writes=True, root=True)
def nvmlGpuInstanceCreateComputeInstance(handle: Handle, profile_id: int, out: Pointer) -> None:
    slices, _ = _compute_profile(handle, profile_id)
    gpu, parts = handle.gpu, handle.instance["compute"]
    if sum(part["slices"] for part in parts) + slices > handle.instance["slices"]:
        raise Status(INSUFFICIENT_RESOURCES)
    gpu["mig"]["made"] += 1
    number = min(set(range(_slices(gpu))) - {part["id"] for part in parts})
    uuid = make_uuid("MIG", f"{gpu['uuid']}/{gpu['mig']['made']}")
    parts.append(new_compute_instance(handle.instance, number, profile_id, uuid))
    out.put(make_handle(gpu, COMPUTE_INSTANCE, handle.instance["id"], number), c_size_t)


@api(root=True)
def nvmlGpuInstanceGetComputeInstances(handle: Handle, profile_id: int, out: Pointer, count: Pointer) -> None:
    _compute_profile(handle, profile_id)
    found = [part["id"] for part in handle.instance["compute"] if part["profile_id"] == profile_id]
    _put_handles([make_handle(handle.gpu, COMPUTE_INSTANCE, handle.instance["id"], one) for one in found], out, count)


@api(root=True)
def nvmlComputeInstanceGetInfo_v2(handle: Handle, out: Pointer) -> None:
    part, gpu = handle.expect(COMPUTE_INSTANCE).compute, handle.gpu
    parent = make_handle(gpu, GPU_INSTANCE, handle.instance["id"])
    out.fill(_ComputeInfo, device=make_handle(gpu), instance=parent, id=part["id"], profile=part["profile_id"])


@api(writes=True, root=True)
def nvmlComputeInstanceDestroy(handle: Handle) -> None:
    part = handle.expect(COMPUTE_INSTANCE).compute
    if any(job["instance"] == handle.instance["id"] for job in handle.gpu.jobs()):
        raise Status(IN_USE)
    handle.instance["compute"].remove(part)


@api()
def nvmlDeviceGetMaxMigDeviceCount(gpu: Gpu, out: Pointer) -> None:
    out.put(_slices(gpu))


@api()
def nvmlDeviceGetMigDeviceHandleByIndex(gpu: Gpu, index: int, out: Pointer) -> None:
    _need_mode(gpu)
    devices = sorted((one["id"], part["id"]) for one in gpu["mig"]["instances"] for part in one["compute"])
    if index >= len(devices):
        raise Status(NOT_FOUND if index < _slices(gpu) else INVALID_ARGUMENT)
    out.put(make_handle(gpu, MIG_DEVICE, *devices[index]), c_size_t)


@api()
def nvmlDeviceIsMigDeviceHandle(device: Handle, out: Pointer) -> None:
    out.put(device.expect(GPU, MIG_DEVICE).kind == MIG_DEVICE)


@api()
def nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device: Handle, out: Pointer) -> None:
    out.put(make_handle(device.expect(MIG_DEVICE).gpu), c_size_t)


@api()
def nvmlDeviceGetGpuInstanceId(device: Handle, out: Pointer) -> None:
    out.put(device.expect(MIG_DEVICE).instance["id"])


@api()
def nvmlDeviceGetComputeInstanceId(device: Handle, out: Pointer) -> None:
    out.put(device.expect(MIG_DEVICE).compute["id"])
