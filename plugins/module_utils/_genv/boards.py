"""What NVML knows and genv does not: which GPUs can be used, and what runs on them."""

from __future__ import annotations

from typing import NamedTuple

from .._nvml.gpu import Gpu, discover
from .._nvml.session import NVML_ERRORS, Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._policy.documents import stored_library_path
from .state import MIB, State, blank_devices

TIMEOUT = 10.0  # For one call. Other users may be waiting for genv's lock.


class Board(NamedTuple):
    """One that is lost, hangs or is in MIG mode is not `usable`. `jobs` gives each pid's memory in bytes."""

    gpu: int
    usable: bool
    memory_mib: int
    jobs: dict[int, int]


def nvml_options() -> NvmlOptions:
    return NvmlOptions(stored_library_path(), TIMEOUT)


def board(gpu: Gpu) -> Board:
    try:
        if not gpu.error and not gpu.mig_enabled():
            memory = gpu.call_or_none("GetMemoryInfo")
            jobs = {one.pid: one.usedGpuMemory or 0 for one in gpu.call_or_none("GetComputeRunningProcesses") or ()}
            return Board(gpu.index, True, memory.total // MIB if memory else 0, jobs)
    except NVML_ERRORS:
        pass
    return Board(gpu.index, False, 0, {})


def _read(nvml: Nvml) -> list[Board]:
    return [board(gpu) for gpu in discover(nvml)]


def read() -> list[Board]:
    return with_nvml(nvml_options(), _read, isolate=True)


def complete_list(now: State, boards: list[Board]) -> None:
    """genv cannot make its list of GPUs while one is lost. A GPU's memory is entered once it can be read."""
    if not now.devices:
        now.devices = blank_devices([one.memory_mib for one in boards])
    for device, one in zip(now.devices, boards):
        if device["total_memory"] == "0mi":
            device["total_memory"] = f"{one.memory_mib}mi"


def withheld(boards: list[Board], now: State) -> dict[str, list[int]]:
    """The GPUs that genv would hand out and must not, by reason."""
    listed = [device["index"] for device in now.devices or []]
    return {
        # genv frees a GPU when its shell ends, although the shell's jobs may live on.
        "Running a job outside genv": [one.gpu for one in boards if one.jobs and one.gpu not in now.attached()],
        "Lost or in MIG mode": unusable(boards, listed),
    }


def unusable(boards: list[Board], listed: list[int]) -> list[int]:
    return sorted({one.gpu for one in boards if not one.usable} | {index for index in listed if index >= len(boards)})


def explained(obstacles: dict[str, list[int]]) -> str:
    return "".join(f" {why}: {', '.join(map(str, indices))}." for why, indices in obstacles.items() if indices)
