"""What genv's Prometheus exporter needs, in genv's own JSON. genv cannot gather it with MIG on or a GPU lost."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._nvml.gpu import discover
from .._nvml.session import NVML_ERRORS, Nvml
from .._nvml.worker import with_nvml
from . import backup, boards, jobs
from .state import MIB

_CORE_SENSOR = 0


def _read(nvml: Nvml) -> tuple[list[boards.Board], list[dict[str, Any]]]:
    found, readings = [], []
    for gpu in discover(nvml):
        found.append(boards.board(gpu))
        if not found[-1].usable:
            continue
        try:
            memory = gpu.call("GetMemoryInfo")
            readings.append(
                {
                    "index": gpu.index,
                    "utilization": gpu.call("GetUtilizationRates").gpu,
                    "temperature": gpu.call("GetTemperature", _CORE_SENSOR),
                    "used_memory": f"{memory.used // MIB}mi",
                    "total_memory": f"{memory.total // MIB}mi",
                }
            )
        except NVML_ERRORS:
            continue  # It has no series, which is truer than a zero.
    return found, readings


def usage(path: Path) -> dict[str, Any]:
    found, readings = with_nvml(boards.nvml_options(), _read, isolate=True)
    now = backup.read(path)
    boards.complete_list(now, found)
    running = [
        {
            "pid": job.process.pid,
            "used_gpu_memory": [{"index": gpu, "gpu_memory": f"{used // MIB}mi"} for gpu, used in job.memory.items()],
            "eid": job.eid,
        }
        for job in jobs.find(found, now, {})
    ]
    snapshot = {
        "processes": {"processes": running},
        "envs": {"envs": now.environments},
        "devices": {"devices": now.devices},
    }
    return {"readings": readings, "snapshot": snapshot}
