"""genv's GENV_MOCK_* variables. They change what one client sees, and never the stored machine."""

from __future__ import annotations

import json
import os
import sys
import time

from gpusim.boards import DEFAULT_DRIVER
from gpusim.errors import SimulatorError
from gpusim.machine import SYSTEM_DIRECTORY, Machine
from gpusim.model import MAX_GPUS, Node, new_state, process_start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Mapping

PREFIX = "GENV_MOCK_"
JOB_NAME = "COMPUTE_APPS_PROCESS_NAME"
JOB_MEMORY = "COMPUTE_APPS_GPU_MEMORY"
DEFAULT_JOB_NAME = "sleep"
_DEFAULT_JOB_MIB = 42
_UNITS = {"": 1, "b": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
_SCAN_SECONDS = 1.0  # Every NVML call reads the machine, and a look at all processes takes milliseconds.
_COMM_BYTES = 15  # The kernel cuts a process's name there.


def _up_to(most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not 0 <= int(text) <= most:
            raise ValueError(text)
        return int(text)

    return read


def _mib(text: str) -> int:
    unit = text.lstrip("0123456789")
    return _up_to(1 << 50)(str(int(text[: len(text) - len(unit)]) * _UNITS[unit.lower()])) >> 20


def _cuda(text: str) -> int:
    major, minor = map(_up_to(99), text.split("."))
    return major * 1000 + minor * 10


def _short(text: str) -> str:
    if len(text.encode()) >= 64 or not text.isprintable():
        raise ValueError(text)
    return text


_SIZE = (_mib, "a size such as 16g, 4gi or 42mi")
_TEXT = (_short, "one line of up to 63 bytes")
_VARIABLES: dict[str, tuple[Callable[[str], Any], str]] = {
    "DEVICE_COUNT": (_up_to(MAX_GPUS), f"0 to {MAX_GPUS}"),
    "DEVICE_NAME": _TEXT,
    "DEVICE_TOTAL_MEMORY": _SIZE,
    "DEVICE_USED_MEMORY": _SIZE,
    "DEVICE_TEMPERATURE": (_up_to(200), "0 to 200"),
    "DEVICE_UTILIZATION": (_up_to(100), "0 to 100"),
    "DRIVER_VERSION": _TEXT,
    "CUDA_VERSION": (_cuda, "a version such as 12.0"),
    JOB_NAME: _TEXT,
    JOB_MEMORY: _SIZE,
}
_READINGS = {
    "DEVICE_NAME": "name",
    "DEVICE_TOTAL_MEMORY": "memory_mib",
    "DEVICE_TEMPERATURE": "temperature",
    "DEVICE_UTILIZATION": "utilization",
}


def wishes(environment: Mapping[str, str]) -> dict[str, Any]:
    """The variables that are set, by their names without the prefix."""
    found = {}
    for name, (read, allowed) in _VARIABLES.items():
        text = environment.get(PREFIX + name, "").strip()
        try:
            if text:
                found[name] = read(text)
        except (ValueError, KeyError):
            raise SimulatorError(f"{PREFIX}{name} is {text[:80]!r}. Allowed: {allowed}.") from None
    return found


def machine() -> Machine:
    """The machine as this process sees it."""
    try:
        found = wishes(os.environ)
    except SimulatorError as error:
        print(f"gpusim: {error}", file=sys.stderr)  # NVML can only return a number.
        raise
    return _Mocked(found) if found else Machine()


class _Mocked(Machine):
    def __init__(self, wanted: dict[str, Any]) -> None:
        super().__init__()
        self._wanted = wanted
        self._scanned: tuple[float, list[dict[str, Any]]] | None = None

    def path(self, name: str) -> str:
        # A GPU that only this client sees has no file to count its clients, and any file will do to hold it.
        path = super().path(name)
        return super().path("state.json") if name.startswith("clients.") and not os.path.exists(path) else path

    def read(self) -> Node:
        wanted, state = self._wanted, json.loads(json.dumps(super().read().state))
        _resize(state, wanted.get("DEVICE_COUNT", len(state["gpus"])))
        state["driver_version"] = wanted.get("DRIVER_VERSION", state.get("driver_version"))
        state["cuda_version"] = wanted.get("CUDA_VERSION", state.get("cuda_version"))
        if self._scanned is None or time.monotonic() - self._scanned[0] > _SCAN_SECONDS:
            self._scanned = time.monotonic(), _jobs(self.directory, len(state["gpus"]))
        state["jobs"] += self._scanned[1]
        node = Node(state)
        for gpu in node.gpus:
            gpu["readings"].update({_READINGS[name]: wanted[name] for name in _READINGS if name in wanted})
            if "DEVICE_USED_MEMORY" in wanted:
                used = wanted["DEVICE_USED_MEMORY"] + sum(job["memory_mib"] for job in gpu.jobs())
                gpu["readings"]["memory_used_mib"] = used
        return node


def _resize(state: dict[str, Any], count: int) -> None:
    """Added GPUs are boards like the last one."""
    gpus = state["gpus"]
    if count > len(gpus):
        board, seed = (gpus[-1]["board"], gpus[-1]["uuid"]) if gpus else ("rtx3090", "")
        fresh = new_state([board] * count, DEFAULT_DRIVER, seed, False)["gpus"]
        gpus += [{**fresh[index], "minor": index} for index in range(len(gpus), count)]
    del gpus[count:]


def _proc(pid: str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:  # It has ended, or is another user's.
        return b""


def _jobs(directory: str, count: int) -> list[dict[str, Any]]:
    """The processes that opt in through their own environment. A name alone would get bystanders killed."""
    jobs = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        content = _proc(pid, "environ")
        if b"GENV_MOCK_COMPUTE_APPS_" not in content:
            continue
        own = dict(line.partition("=")[::2] for line in os.fsdecode(content).split("\0"))
        try:
            wanted = wishes(own)
        except SimulatorError:
            continue  # That user's own nvidia-smi says what is wrong.
        name = wanted.get(JOB_NAME, DEFAULT_JOB_NAME).encode()[:_COMM_BYTES]
        here = (own.get("GPUSIM_DIR") or SYSTEM_DIRECTORY) == directory
        start = process_start(int(pid))
        if here and start and {JOB_NAME, JOB_MEMORY} & set(wanted) and _proc(pid, "comm") == name + b"\n":
            visible = own.get("CUDA_VISIBLE_DEVICES")
            job = {"pid": int(pid), "start": start, "memory_mib": wanted.get(JOB_MEMORY, _DEFAULT_JOB_MIB)}
            jobs += [
                {**job, "gpu": index, "instance": None}
                for index in range(count)
                if visible is None or str(index) in visible.split(",")
            ]
    return jobs
