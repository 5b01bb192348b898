"""genv's environments and attachments, read from its files without running it.

Running genv would write to them, and would run shell commands built from what users have put there.
"""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from .._errors import GpuFleetError
from .._program import run_program
from .._text import shown
from .folder import DEVICES, ENVS, Folder, opened

MIB = 1 << 20
_UNITS = {"": 1, "b": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": MIB, "gi": 1 << 30}
_TEXT_OR_NULL = (str, type(None))

# genv tells its records apart by their keys, so one key more or less breaks it.
_SHAPES: dict[str, Any] = {
    ENVS: {
        "envs": [
            {
                "eid": str,
                "uid": int,
                "creation": str,
                "username": _TEXT_OR_NULL,
                "config": {"name": _TEXT_OR_NULL, "gpu_memory": _TEXT_OR_NULL, "gpus": (int, type(None))},
                "pids": [int],
                "kernel_ids": [str],
            }
        ]
    },
    DEVICES: {
        "devices": [
            {"index": int, "total_memory": str, "attachments": [{"eid": str, "gpu_memory": _TEXT_OR_NULL, "time": str}]}
        ]
    },
}


@dataclass
class State:
    """What genv would see now: ended environments are gone. `devices` is None until devices.json exists."""

    environments: list[dict[str, Any]]
    devices: list[dict[str, Any]] | None

    def attached(self, eid: str | None = None) -> list[int]:
        """The GPUs of one environment, or of any."""
        return [d["index"] for d in self.devices or [] if any(eid in (None, a["eid"]) for a in d["attachments"])]

    def occupied(self, gpu_memory: str | None = None) -> list[int]:
        """The GPUs that genv would refuse to an environment with that memory capacity."""
        if gpu_memory is None:
            return self.attached()
        return [d["index"] for d in self.devices or [] if _free_bytes(d) < size(gpu_memory)]

    @property
    def memory_mib(self) -> list[int] | None:
        return None if self.devices is None else [size(device["total_memory"]) // MIB for device in self.devices]


def size(text: str) -> int:
    """Bytes, from genv's notation."""
    match = re.fullmatch(r"([0-9]{1,20})([a-z]*)", text)
    if not match or match[2] not in _UNITS:
        raise GpuFleetError(f"{shown(text)} is not a size that genv reads, such as 4g, 4gi or 4096mi.")
    return int(match[1]) * _UNITS[match[2]]


def _free_bytes(device: dict[str, Any]) -> int:
    total = device["total_memory"]
    return size(total) - sum(size(attachment["gpu_memory"] or total) for attachment in device["attachments"])


def _check(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, dict):
        if not isinstance(value, dict) or set(value) != set(shape):
            raise GpuFleetError(f"{where} must have exactly the keys {', '.join(shape)}.")
        for key in shape:
            _check(value[key], shape[key], key)
    elif isinstance(shape, list):
        if not isinstance(value, list):
            raise GpuFleetError(f"{where} must be a list.")
        for item in value:
            _check(item, shape[0], f"each item of {where}")
    elif not isinstance(value, shape):
        raise GpuFleetError(f"{where} cannot be {shown(value)}.")


def records(folder: Folder, name: str) -> list[dict[str, Any]] | None:
    """The records of one state file, or None if there is no such file."""
    content = folder.read(name)
    if content is None:
        return None
    (key,) = _SHAPES[name]
    try:
        try:
            document = json.loads(content.decode())  # As strict as genv, which fails on a byte order mark.
        except (ValueError, RecursionError) as error:
            raise GpuFleetError(f"it is not JSON ({error})." if content.strip() else "it is empty.") from error
        _check(document, _SHAPES[name], "the file")
        for device in document.get("devices", []):
            size(device["total_memory"])
    except GpuFleetError as error:
        raise GpuFleetError(
            f"{folder.path / name} is damaged: {error} It was left as it is. Repair it, or run `genv {key} --reset`"
            " when nobody is using a GPU."
        ) from error
    return list(document[key])


def save(folder: Folder, name: str, items: list[dict[str, Any]]) -> None:
    (key,) = _SHAPES[name]
    folder.write(name, json.dumps({key: items}, indent=2).encode())


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except PermissionError:
        pass
    except (ProcessLookupError, OverflowError):
        return False
    return True


def load(folder: Folder) -> State:
    """The caller holds the lock."""
    environments = [
        {**environment, "pids": [pid for pid in environment["pids"] if _exists(pid)]}
        for environment in records(folder, ENVS) or []
    ]
    # Only its owner's Jupyter can say whether a kernel lives, so one counts as alive.
    environments = [environment for environment in environments if environment["pids"] or environment["kernel_ids"]]
    alive = {environment["eid"] for environment in environments}
    devices = records(folder, DEVICES)
    for device in devices or []:
        device["attachments"] = [attachment for attachment in device["attachments"] if attachment["eid"] in alive]
    return State(environments, devices)


def read(path: Path) -> State:
    with opened(path) as folder:
        if folder is None:
            return State([], None)
        with folder.locked():
            return load(folder)


@dataclass
class Hardware:
    """Each GPU's memory in MiB, or None and the reason."""

    memory_mib: list[int] | None
    error: str | None = None


def hardware(environment: Mapping[str, str]) -> Hardware:
    """Asks nvidia-smi with the site's variables, since that is where genv's own list comes from."""
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        answer = run_program(query, seconds=30, env={**environment, "GENV_BYPASS": "1"})
    except GpuFleetError as error:
        return Hardware(None, str(error))
    if not re.fullmatch(r"(\s*[0-9]+\n)+", answer):
        return Hardware(None, f"nvidia-smi gives the GPUs' memory as {shown(answer)}, and genv needs numbers.")
    return Hardware([int(line) for line in answer.split()])


def mismatch(path: Path, state: State, found: Hardware) -> str | None:
    """How devices.json differs from the hardware, if both are known and it does."""
    if state.memory_mib is None or found.memory_mib is None or state.memory_mib == found.memory_mib:
        return None
    return (
        f"{path / DEVICES} lists {len(state.memory_mib)} GPUs with {state.memory_mib} MiB, but the machine has"
        f" {len(found.memory_mib)} with {found.memory_mib} MiB."
    )
