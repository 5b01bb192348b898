"""What runs on a GPU, and what its sensors say. A reading that a test has set wins over the modelled value."""

from __future__ import annotations

from ctypes import c_uint, c_ulonglong

from gpusim.abi import GPU, MIG_DEVICE, Handle, Pointer, api, structure
from gpusim.errors import NOT_FOUND, NOT_SUPPORTED, Status
from gpusim.model import Gpu

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NO_INSTANCE = 0xFFFF_FFFF
_Memory = structure(total=c_ulonglong, free=c_ulonglong, used=c_ulonglong)
_Memory2 = structure(version=c_uint, total=c_ulonglong, reserved=c_ulonglong, free=c_ulonglong, used=c_ulonglong)
_Process = structure(pid=c_uint, memory=c_ulonglong, instance=c_uint, compute=c_uint)
_Utilization = structure(gpu=c_uint, memory=c_uint)


def utilization(gpu: Gpu) -> int:
    return gpu.reading("utilization", 97 if gpu.jobs() else 0)


def milliwatts(gpu: Gpu) -> int:
    """The reading wanted_watts is what the GPU would draw without a limit, and watts what it draws regardless."""
    limit = gpu.setting("power_limit") / 1000
    wanted = gpu.reading("wanted_watts", limit * (0.15 + 0.008 * utilization(gpu)))
    return round(gpu.reading("watts", min(wanted, limit)) * 1000)


def _jobs(device: Handle) -> list[dict[str, Any]]:
    jobs = device.expect(GPU, MIG_DEVICE).gpu.jobs()
    return jobs if device.kind == GPU else [job for job in jobs if job["instance"] == device.instance["id"]]


def _memory(device: Handle) -> dict[str, int]:
    gpu = device.gpu
    if gpu.reading("integrated", False):
        raise Status(NOT_SUPPORTED)
    used = sum(job["memory_mib"] for job in _jobs(device))
    if device.kind == GPU:
        used += gpu.reading("volatile_other_memory_mib", 0)
    used = gpu.reading("memory_used_mib", used)
    total = gpu.reading("memory_mib", gpu.board.memory_mib) if device.kind == GPU else device.instance["memory_mib"]
    return {"total": total << 20, "free": max(total - used, 0) << 20, "used": used << 20}


@api()
def nvmlDeviceGetMemoryInfo(device: Handle, out: Pointer) -> None:
    out.fill(_Memory, **_memory(device))


@api(since=510)
def nvmlDeviceGetMemoryInfo_v2(device: Handle, out: Pointer) -> None:
    out.fill(_Memory2, reserved=0, **_memory(device))


@api()
def nvmlDeviceGetComputeRunningProcesses_v2(device: Handle, count: Pointer, out: Pointer) -> None:
    processes = [
        _Process(
            job["pid"], job["memory_mib"] << 20, *([job["instance"], 0] if job["instance"] else [_NO_INSTANCE] * 2)
        )
        for job in _jobs(device)
    ]
    out.put_list(processes, count, _Process)


@api(since=510)
def nvmlDeviceGetComputeRunningProcesses_v3(device: Handle, count: Pointer, out: Pointer) -> None:
    nvmlDeviceGetComputeRunningProcesses_v2(device, count, out)


@api()
def nvmlDeviceGetGraphicsRunningProcesses_v2(device: Handle, count: Pointer) -> None:
    count.put(0)


@api(since=510)
def nvmlDeviceGetGraphicsRunningProcesses_v3(device: Handle, count: Pointer) -> None:
    count.put(0)


@api()
def nvmlSystemGetProcessName(pid: int, out: Pointer, room: int) -> None:
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            out.put_text(file.read().partition(b"\0")[0][: room - 1], room)
    except OSError:
        raise Status(NOT_FOUND) from None


def _whole_gpu_only(gpu: Gpu) -> None:
    if gpu["mig"]["current"]:
        raise Status(NOT_SUPPORTED)


@api()
def nvmlDeviceGetUtilizationRates(gpu: Gpu, out: Pointer) -> None:
    _whole_gpu_only(gpu)
    out.fill(_Utilization, gpu=utilization(gpu), memory=utilization(gpu) // 2)


@api("nvmlDeviceGetDecoderUtilization")
def nvmlDeviceGetEncoderUtilization(gpu: Gpu, out: Pointer, period: Pointer) -> None:
    _whole_gpu_only(gpu)
    out.put(0)
    period.put(167_000)


@api()
def nvmlDeviceGetPowerUsage(gpu: Gpu, out: Pointer) -> None:
    out.put(milliwatts(gpu))


@api()
def nvmlDeviceGetFanSpeed(gpu: Gpu, out: Pointer) -> None:
    gpu.need("fan")
    out.put(gpu.reading("fan_percent", 30 + utilization(gpu) // 2))


@api()
def nvmlDeviceGetPerformanceState(gpu: Gpu, out: Pointer) -> None:
    out.put(0 if gpu.jobs() else gpu.reading("jobless_performance_state", 8))
