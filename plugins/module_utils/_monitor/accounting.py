"""Copies the driver's record of each ended process, once. The driver keeps them while accounting is on."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Any

from .._base.errors import FileError
from .._base.store import Document
from .._nvml.gpu import Gpu
from .records import Record, record

_NOT_AVAILABLE = 0xFFFFFFFF
# A pid that is used again looks like one we have dealt with, and asking about all 4,000 each time is too dear.
RECHECKED = 64


class Accountant:
    """For one GPU. What it has copied is kept for the boot, so that a restart neither repeats nor misses a process."""

    def __init__(self, uuid: str) -> None:
        self._document = Document(f"recorder/processes-{uuid}.json", False, copied=dict)
        self._copied: dict[str, int] = {}  # Start times by pid, the longest unchecked first.
        self._owners: dict[tuple[int, int], dict[str, Any]] = {}
        self._unsaved = False
        with contextlib.suppress(FileError):
            self._copied = (self._document.load() or {}).get("copied", {})

    def ended(self, gpu: Gpu) -> list[Record]:
        listed = gpu.call_or_none("GetAccountingPids")
        if listed is None:
            return []
        pids = dict.fromkeys(map(str, listed))
        self._copied = {pid: start for pid, start in self._copied.items() if pid in pids}
        due = [*itertools.islice(self._copied, RECHECKED), *(pid for pid in pids if pid not in self._copied)]
        records, running = [], {}
        for pid in due:
            stats = gpu.call_or_none("GetAccountingStats", int(pid))
            if stats is None:
                continue
            key = (int(pid), stats.startTime)
            known = self._copied.pop(pid, None)
            if stats.isRunning:
                running[key] = self._owners.get(key) or _owner(int(pid))
                continue
            self._copied[pid] = stats.startTime
            if known != stats.startTime:
                records.append(record("process", gpu, pid=int(pid), **self._owners.get(key, {}), **_figures(stats)))
        self._owners = running
        self._unsaved |= bool(records)
        return records

    def save(self) -> None:
        if self._unsaved:
            self._document.save({"copied": self._copied})
            self._unsaved = False


def _owner(pid: int) -> dict[str, Any]:
    # Not the arguments, which may hold secrets; and not the user's name, which may wait for a directory server.
    folder = Path(f"/proc/{pid}")
    try:
        return {"command": (folder / "comm").read_bytes().decode(errors="replace")[:-1], "uid": folder.stat().st_uid}
    except OSError:
        return {}


def _figures(stats: Any) -> dict[str, Any]:
    return {
        "started": round(stats.startTime / 1e6, 3),
        "seconds": stats.time / 1000,
        "gpu_util_percent": None if stats.gpuUtilization == _NOT_AVAILABLE else stats.gpuUtilization,
        "memory_util_percent": None if stats.memoryUtilization == _NOT_AVAILABLE else stats.memoryUtilization,
        "max_memory_mib": None if stats.maxMemoryUsage is None else stats.maxMemoryUsage >> 20,
    }
