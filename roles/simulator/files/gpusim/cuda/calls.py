"""The functions of CUDA's driver API. Work is done at once, and moves the device's clock on by what it would take."""

from __future__ import annotations

import ctypes
import os
import re
from ctypes import c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_ulonglong

from gpusim.abi import Long, Pointer
from gpusim.boards import DRIVERS
from gpusim.cuda import SONAME, speeds, status
from gpusim.cuda.device import MEMORY, visible_devices
from gpusim.cuda.session import CudaSession as Session
from gpusim.cuda.session import api
from gpusim.errors import Status
from gpusim.model import Node, process_start

_START_FAULTS = {
    "unloaded": status.NO_DEVICE,
    "no_permission": status.NO_DEVICE,
    "mismatch": status.SYSTEM_DRIVER_MISMATCH,
}
_PROHIBITED, _EXCLUSIVE_PROCESS = 2, 3
_FABRIC_STARTING = (1, 2)
_CONTEXT_MIB = 512
_THREADS_PER_SM = 128  # A real SM holds 1,024 or more, which the CPU would take too long over.
_BROKEN_SM = 5
_EVENT_SECONDS = 1e-12  # So that two events never have the same time.
_PAGEABLE_SLOWDOWN = 4
_NEWEST_PTX = {11: (7, 4), 12: (8, 2)}  # For the oldest simulated driver of each CUDA generation.


@api
def cuGetErrorName(code: int, out: Pointer) -> None:
    out.to(c_char_p).value = status.NAMES.get(code)
    if code not in status.NAMES:
        raise Status(status.INVALID_VALUE)


@api
def cuInit(session: Session, node: Node, flags: int) -> None:
    if flags:
        raise Status(status.INVALID_VALUE)
    for kind, code in _START_FAULTS.items():
        if node.fault(kind):
            raise Status(code)
    if any(gpu.reading("fabric_state", None) in _FABRIC_STARTING for gpu in node.gpus):
        raise Status(status.SYSTEM_NOT_READY)
    session.devices = session.devices or visible_devices(node, os.environ.get("CUDA_VISIBLE_DEVICES"))
    if not session.devices:
        raise Status(status.NO_DEVICE)
    session.started_by = os.getpid()


@api
def cuDeviceGetCount(session: Session, out: Pointer) -> None:
    out.put(len(session.devices))


@api
def cuDeviceGet(session: Session, out: Pointer, ordinal: int) -> None:
    session.device(ordinal)
    out.put(ordinal)


@api
def cuDeviceGetUuid_v2(session: Session, out: Pointer, ordinal: int) -> None:
    out.to(c_ubyte * 16)[:] = bytes.fromhex(session.device(ordinal).uuid[4:].replace("-", ""))


@api
def cuDeviceGetAttribute(session: Session, out: Pointer, attribute: int, ordinal: int) -> None:
    device = session.device(ordinal)
    # The number of SMs, whether the memory is the host's, and the threads of an SM.
    known = {16: device.sms, 18: session.gpu(device).reading("integrated", False), 39: _THREADS_PER_SM}
    if attribute not in known:
        raise Status(status.INVALID_VALUE)
    out.put(known[attribute])


@api
def cuDevicePrimaryCtxRetain(session: Session, out: Pointer, ordinal: int) -> None:
    """The process becomes one of the GPU's jobs."""
    device = session.device(ordinal)
    if not device.has_context:
        with session.machine.settled() as node:
            gpu = node.gpus[device.index]
            mode = gpu.setting("compute_mode")
            if mode == _PROHIBITED or (mode == _EXCLUSIVE_PROCESS and gpu.jobs()):
                raise Status(status.DEVICE_UNAVAILABLE)
            job = {"pid": os.getpid(), "start": process_start(os.getpid()), "memory_mib": _CONTEXT_MIB}
            alive = [one for other in node.gpus for one in other.jobs()]
            node.state["jobs"] = [*alive, {**job, "gpu": device.index, "instance": device.instance}]
        device.has_context = True
    out.put(id(device), c_size_t)


@api
def cuCtxSetCurrent(session: Session, context: Long) -> None:
    session.current = session.context(context)


@api
def cuMemGetInfo_v2(session: Session, free: Pointer, total: Pointer) -> None:
    free.put(session.context().free, c_size_t)
    total.put(MEMORY, c_size_t)


@api
def cuMemAlloc_v2(session: Session, out: Pointer, size: Long) -> None:
    if not size:
        raise Status(status.INVALID_VALUE)
    out.put(session.context().allocate(size), c_ulonglong)


@api
def cuMemFree_v2(session: Session, address: Long) -> None:
    session.context().release(address)


@api
def cuMemHostAlloc(session: Session, out: Pointer, size: Long) -> None:
    session.context()
    buffer = ctypes.create_string_buffer(size)
    session.pinned[ctypes.addressof(buffer)] = buffer
    out.put(ctypes.addressof(buffer), c_size_t)


@api
def cuMemFreeHost(session: Session, address: Long) -> None:
    if session.pinned.pop(address, None) is None:
        raise Status(status.INVALID_VALUE)


@api
def cuMemsetD8_v2(session: Session, address: Long, value: int, size: Long) -> None:
    ctypes.memset(session.context().owned(address, size), value & 0xFF, size)


def _copy(session: Session, target: int, source: int, size: int, bytes_per_second: float) -> None:
    device = session.context()
    device.decay(session.gpu(device))
    ctypes.memmove(target, source, size)
    device.seconds += size / bytes_per_second


def _host_speed(session: Session, address: int) -> float:
    speed = speeds.pcie_bytes(session.gpu(session.context()))
    return speed if address in session.pinned else speed / _PAGEABLE_SLOWDOWN


@api
def cuMemcpyHtoDAsync_v2(session: Session, target: Long, source: Long, size: Long) -> None:
    _copy(session, session.context().owned(target, size), source, size, _host_speed(session, source))


@api
def cuMemcpyDtoHAsync_v2(session: Session, target: Long, source: Long, size: Long) -> None:
    _copy(session, target, session.context().owned(source, size), size, _host_speed(session, target))


@api
def cuMemcpyDtoDAsync_v2(session: Session, target: Long, source: Long, size: Long) -> None:
    device = session.context()
    speed = speeds.memory_bytes(session.gpu(device)) * device.memory_share / 2  # Each byte is read and written.
    _copy(session, device.owned(target, size), device.owned(source, size), size, speed)


@api
def cuDeviceCanAccessPeer(session: Session, out: Pointer, one: int, other: int) -> None:
    out.put(speeds.are_peers(session.gpu(session.device(one)), session.gpu(session.device(other))))


@api
def cuCtxEnablePeerAccess(session: Session, context: Long) -> None:
    device, other = session.context(), session.context(context)
    if not speeds.are_peers(session.gpu(device), session.gpu(other)):
        raise Status(status.PEER_ACCESS_UNSUPPORTED)
    if other in device.peers:
        raise Status(status.PEER_ACCESS_ALREADY_ENABLED)
    device.peers.add(other)


@api
def cuMemcpyPeerAsync(session: Session, target: Long, into: Long, source: Long, out_of: Long, size: Long) -> None:
    """Without peer access, the copy goes through the host."""
    sender, receiver = session.context(out_of), session.context(into)
    a, b = session.gpu(sender), session.gpu(receiver)
    speed = speeds.peer_bytes(a, b) if receiver in sender.peers else speeds.pcie_bytes(a) / 2
    _copy(session, receiver.owned(target, size), sender.owned(source, size), size, speed)


@api
def cuModuleLoadData(session: Session, node: Node, out: Pointer, image: Pointer) -> None:
    """The PTX decides which drivers and boards accept the module, and which kernels and parameters it has."""
    ptx = image.text()
    header = re.search(r"\.version (\d+)\.(\d+)\s+\.target sm_(\d+)(\d)\s", ptx)
    if not header:
        raise Status(status.INVALID_PTX)
    numbers = tuple(map(int, header.groups()))
    if numbers[:2] > _NEWEST_PTX.get(DRIVERS[node.state["driver"]][1] // 1000, (9, 0)):
        raise Status(status.UNSUPPORTED_PTX_VERSION)
    if numbers[2:] > session.gpu(session.context()).board.capability:
        raise Status(status.INVALID_PTX)
    entries = {name: rest.count(".param") for name, rest in re.findall(r"\.entry (\w+)\(([^)]*)\)", ptx)}
    out.put(session.keep("module", entries), c_size_t)


@api
def cuModuleGetFunction(session: Session, out: Pointer, module: Long, name: Pointer) -> None:
    entries, compiled = session.kept("module", module), getattr(ctypes.CDLL(SONAME), name.text(), None)
    if name.text() not in entries or compiled is None:
        raise Status(status.NOT_FOUND)
    out.put(session.keep("function", (compiled, entries[name.text()])), c_size_t)


@api
def cuLaunchKernel(
    session: Session,
    function: Long,
    blocks: int,
    blocks_y: int,
    blocks_z: int,
    threads: int,
    threads_y: int,
    threads_z: int,
    _shared_bytes: int,
    _stream: Long,
    parameters: Pointer,
) -> None:
    device, (kernel, count) = session.context(), session.kept("function", function)
    if not (blocks and 0 < threads <= 1024 and blocks_y == blocks_z == threads_y == threads_z == 1):
        raise Status(status.INVALID_VALUE)
    words = (c_ulonglong * 8)(*(Pointer(at).to(c_ulonglong).value for at in parameters.to(c_size_t * count)))
    gpu = session.gpu(device)
    device.decay(gpu)
    launch = ctypes.CDLL(SONAME).gpusimLaunch
    launch.restype = c_ulonglong
    broken = _BROKEN_SM % device.sms if gpu.node.fault("wrong_math", gpu) else -1
    work = launch(kernel, words, c_uint(blocks), c_uint(threads), c_uint(device.sms), c_int(broken))
    device.seconds += work / speeds.multiply_adds(gpu, device.sms)


@api
def cuEventCreate(session: Session, out: Pointer) -> None:
    out.put(session.keep("event", []), c_size_t)


@api
def cuEventRecord(session: Session, event: Long) -> None:
    session.context().seconds += _EVENT_SECONDS
    session.kept("event", event)[:] = [session.context().seconds]


@api
def cuEventSynchronize(session: Session, event: Long) -> None:
    session.kept("event", event)


@api
def cuEventElapsedTime(session: Session, out: Pointer, start: Long, end: Long) -> None:
    times = session.kept("event", start) + session.kept("event", end)
    if len(times) < 2:
        raise Status(status.INVALID_HANDLE)
    out.to(c_float).value = (times[1] - times[0]) * 1000
