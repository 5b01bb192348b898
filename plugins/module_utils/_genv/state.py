"""genv's environments and attachments, read from its files without running it.

Running genv would write to them, and would run shell commands built from what users have put there.
"""

from __future__ import annotations

import json
import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable

from .._base.errors import Damaged, GpuFleetError
from .._base.values import quoted
from .folder import DEVICES, ENVS, Folder, opened

MIB = 1 << 20
_UNITS = {"": 1, "b": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": MIB, "gi": 1 << 30}
TIME_FORMAT = "%d/%m/%Y %H:%M:%S"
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
    """What genv would see now: ended environments are gone. `devices` is None until devices.json exists.

    `guarded` are the ids of the environments that our own commands made.
    """

    environments: list[dict[str, Any]]
    devices: list[dict[str, Any]] | None
    guarded: set[str] = field(default_factory=set)

    def alive(self) -> State:
        """A copy, without what has ended."""
        environments = [
            {**one, "config": dict(one["config"]), "pids": [pid for pid in one["pids"] if _exists(pid)]}
            for one in self.environments
        ]
        # Only its owner's Jupyter can say whether a kernel lives, so one counts as alive.
        environments = [one for one in environments if one["pids"] or one["kernel_ids"]]
        eids = {one["eid"] for one in environments}
        devices = self.devices and [
            {**device, "attachments": [dict(one) for one in device["attachments"] if one["eid"] in eids]}
            for device in self.devices
        ]
        return State(environments, devices, self.guarded & eids)

    def environment(self, eid: str | None) -> dict[str, Any] | None:
        return next((one for one in self.environments if one["eid"] == eid), None)

    def attachments(self, eid: str | None = None) -> list[tuple[int, dict[str, Any]]]:
        """Those of one environment, or of any, each with its GPU."""
        every = [(device["index"], one) for device in self.devices or [] for one in device["attachments"]]
        return [(index, one) for index, one in every if eid in (None, one["eid"])]

    def attached_by(self, uid: int) -> list[int]:
        return sorted({index for one in self.environments if one["uid"] == uid for index in self.attached(one["eid"])})

    def activate(self, eid: str, uid: int, user: str, pid: int, **config: Any) -> None:
        self.environments.append(
            {
                "eid": eid,
                "uid": uid,
                "creation": time.strftime(TIME_FORMAT),
                "username": user,
                "config": {"name": None, "gpu_memory": None, "gpus": None, **config},
                "pids": [pid],
                "kernel_ids": [],
            }
        )

    def attach(self, eid: str, indices: list[int]) -> None:
        gpu_memory = next(one["config"]["gpu_memory"] for one in self.environments if one["eid"] == eid)
        for device in self.devices or []:
            if device["index"] in indices:
                device["attachments"].append({"eid": eid, "gpu_memory": gpu_memory, "time": time.strftime(TIME_FORMAT)})

    def detach(self, eid: str, index: int | None = None) -> None:
        for device in self.devices or []:
            if index in (None, device["index"]):
                device["attachments"] = [one for one in device["attachments"] if one["eid"] != eid]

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


def blank_devices(memory_mib: Iterable[int]) -> list[dict[str, Any]]:
    return [{"index": index, "total_memory": f"{mib}mi", "attachments": []} for index, mib in enumerate(memory_mib)]


def size_or_none(text: str) -> int | None:
    """Bytes, from genv's notation."""
    match = re.fullmatch(r"([0-9]{1,20})([a-z]*)", text)
    return int(match[1]) * _UNITS[match[2]] if match and match[2] in _UNITS else None


def size(text: str) -> int:
    found = size_or_none(text)
    if found is None:
        raise GpuFleetError(
            f"genv cannot read the size {quoted(text)}. Give a whole number and a lower-case unit: 4g, 4gi, 1500m."
        )
    return found


def moment(text: str) -> float | None:
    """Seconds since the epoch, from genv's local time."""
    try:
        return time.mktime(time.strptime(text, TIME_FORMAT))
    except (ValueError, OverflowError):
        return None


def _free_bytes(device: dict[str, Any]) -> int:
    total = device["total_memory"]
    return size(total) - sum(size(attachment["gpu_memory"] or total) for attachment in device["attachments"])


def check_shape(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, dict):
        if not isinstance(value, dict) or set(value) != set(shape):
            raise GpuFleetError(f"{where} must have exactly the keys {', '.join(shape)}.")
        for key in shape:
            check_shape(value[key], shape[key], key)
    elif isinstance(shape, list):
        if not isinstance(value, list):
            raise GpuFleetError(f"{where} must be a list.")
        for item in value:
            check_shape(item, shape[0], f"each item of {where}")
    elif not isinstance(value, shape):
        raise GpuFleetError(f"{where} cannot be {quoted(value)}.")


def checked(name: str, document: Any) -> list[dict[str, Any]]:
    check_shape(document, _SHAPES[name], "the file")
    for device in document.get("devices", []):
        size(device["total_memory"])
    (items,) = document.values()
    return list(items)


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
        return checked(name, document)
    except GpuFleetError as error:
        raise Damaged(
            f"{folder.path / name} is damaged: {error} It was left as it is. Repair it, or run `genv {key} --reset`"
            " when nobody is using a GPU."
        ) from error


def serialised(name: str, items: list[dict[str, Any]]) -> bytes:
    (key,) = _SHAPES[name]
    return json.dumps({key: items}, indent=2).encode()


def save(folder: Folder, name: str, items: list[dict[str, Any]]) -> None:
    folder.write(name, serialised(name, items))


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
    return State(records(folder, ENVS) or [], records(folder, DEVICES)).alive()


def read(path: Path) -> State:
    with opened(path) as folder:
        if folder is None:
            return State([], None)
        with folder.locked():
            return load(folder)
