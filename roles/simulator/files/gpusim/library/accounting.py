"""Per-process accounting records, kept while accounting is on.

They cover every job since the driver was loaded, where a real driver has only those since accounting went on. The
reading volatile_ended_processes adds ended ones, each [pid, start in seconds since 1970, seconds, MiB].
"""

from __future__ import annotations

import os
import time
from ctypes import c_uint, c_ulonglong

from gpusim.abi import Pointer, api, structure
from gpusim.errors import NOT_FOUND, NOT_SUPPORTED, Status
from gpusim.model import Gpu

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUFFER = 4000
_Stats = structure(gpu=c_uint, memory=c_uint, peak=c_ulonglong, time=c_ulonglong, start=c_ulonglong, running=c_uint)


def _began(job: dict[str, Any]) -> float:
    with open("/proc/stat") as file:
        boot = next(int(line.split()[1]) for line in file if line.startswith("btime "))
    return boot + int(job["start"]) / os.sysconf("SC_CLK_TCK")


def _processes(gpu: Gpu) -> list[list[Any]]:
    """Oldest first. One that still runs has None for its seconds."""
    if not gpu.setting("accounting"):
        raise Status(NOT_SUPPORTED)
    live = gpu.jobs()
    jobs = [
        [job["pid"], _began(job), None if job in live else time.time() - _began(job), job["memory_mib"]]
        for job in gpu.node.state["jobs"]
        if job["gpu"] == gpu.index
    ]
    return [*gpu.reading("volatile_ended_processes", []), *jobs][-_BUFFER:]


@api()
def nvmlDeviceGetAccountingBufferSize(gpu: Gpu, out: Pointer) -> None:
    out.put(_BUFFER)


@api()
def nvmlDeviceGetAccountingPids(gpu: Gpu, count: Pointer, out: Pointer) -> None:
    out.put_list([process[0] for process in _processes(gpu)], count)


@api()
def nvmlDeviceGetAccountingStats(gpu: Gpu, pid: int, out: Pointer) -> None:
    found = [process for process in _processes(gpu) if process[0] == pid]
    if not found:
        raise Status(NOT_FOUND)
    _, began, seconds, mib = found[-1]
    lifetime = {"time": int((seconds or 0) * 1000), "start": int(began * 1e6), "running": seconds is None}
    out.fill(_Stats, gpu=97, memory=48, peak=mib << 20, **lifetime)
