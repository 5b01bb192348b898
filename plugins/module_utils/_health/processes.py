"""The processes on a GPU, and their Slurm jobs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from .findings import Process

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu
    from .identity import Identity

MAX_PROCESSES = 32
_PATIENCE = 0.2


class Witnesses:
    """Who is on each GPU, and who was when a fault first showed. `notes` keeps that for the next examination."""

    def __init__(self, notes: dict[str, Any]) -> None:
        self._earlier: dict[str, Any] = notes.get("processes", {})
        self._seen: dict[str, Any] = dict(self._earlier)
        notes["processes"] = self._seen

    def look(self, gpu: Gpu) -> None:
        running = None if gpu.error else gpu.call_or_none("GetComputeRunningProcesses")
        last = self._earlier.get(_key(gpu), {}).get("running", [])
        if running is not None:
            pids = sorted({process.pid for process in running})[:MAX_PROCESSES]
            last = [_identify(pid, _name(pid), last) for pid in pids]
        self._seen[_key(gpu)] = {"running": last, "faults": {}}

    def now(self, gpu: Gpu | Identity) -> list[Process]:
        """For a GPU that does not answer, those that were last seen on it."""
        return self._seen.get(_key(gpu), {}).get("running", [])

    def of_fault(self, gpu: Gpu | Identity, check: str, code: int | None, named: Sequence[Process]) -> list[Process]:
        """A fault outlasts its processes, and must not be laid at the door of later ones."""
        fault = f"{check} {code}"
        earlier = self._earlier.get(_key(gpu), {"running": [], "faults": {}})
        found = earlier["faults"].get(fault)
        if found is None:
            known = self.now(gpu) + earlier["running"]
            blamed = [_identify(one["pid"], one["name"], known) for one in named[:MAX_PROCESSES]]
            found = blamed or self.now(gpu) or earlier["running"]
        self._seen.setdefault(_key(gpu), earlier)["faults"][fault] = found
        return found

    def keep(self, check: str, gpu: Gpu | None) -> None:
        """For a check that was not made, on one GPU or on all: its faults may still be there."""
        for key, earlier in self._earlier.items():
            if gpu is None or key == _key(gpu):
                faults = {fault: who for fault, who in earlier["faults"].items() if fault.startswith(f"{check} ")}
                self._seen[key]["faults"].update(faults)


def _key(gpu: Gpu | Identity) -> str:
    return str(gpu.uuid or gpu.pci_bus_id or gpu.index)


def _identify(pid: int, name: str | None, known: Sequence[Process]) -> Process:
    """A process that may have ended. The name guards against a pid that another process has since been given."""
    for process in known:
        if process["pid"] == pid and name in (None, process["name"]):
            return process
    return {"pid": pid, "name": name, "job": _job(pid) if name and name == _name(pid) else None}


def _name(pid: int) -> str | None:
    # Any user can name a process, and must not steer the admin's terminal with it.
    return re.sub(r"[^ -~]", "?", _read(pid, "comm").rstrip("\n")) or None


def _job(pid: int) -> str | None:
    in_cgroup = re.search(r"slurm[^/]*/(?:uid_[0-9]+/)?job_([0-9]+)", _read(pid, "cgroup"))
    if in_cgroup:
        return in_cgroup[1]
    import threading  # Only a node with processes outside Slurm's cgroups pays for this import.

    # To read the environment takes the process's memory lock, which it keeps while it is stuck in the driver.
    environment: list[str] = []
    reader = threading.Thread(target=lambda: environment.append(_read(pid, "environ")), daemon=True)
    reader.start()
    reader.join(_PATIENCE)
    named = re.search(r"(?:^|\0)SLURM_JOB_ID=([0-9]{1,10})\0", "".join(environment))
    return named[1] if named else None


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""
