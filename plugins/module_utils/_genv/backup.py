"""Changes to genv's state, each with a backup from which a lost or damaged file is put right.

genv rewrites its files in place, and any user can delete or reset them.
"""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Callable, Iterator

from .._base.errors import Damaged, GpuFleetError
from .._base.paths import boot_id
from . import state
from .folder import BACKUP, DEVICES, ENVS, Folder, opened
from .state import State

VERSION = 1


def _document(folder: Folder) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        document = json.loads(folder.read(BACKUP) or b"{}")
        if isinstance(document, dict):
            return document
    return {}


def _load(folder: Folder) -> State | None:
    """None for a backup that cannot be used. The next change writes a new one."""
    document = _document(folder)
    if (document.get("version"), document.get("boot_id")) != (VERSION, boot_id()):
        return None
    try:
        state.check_shape(document.get("guarded"), [str], "guarded")
        environments = state.checked(ENVS, {"envs": document.get("envs")})
        devices = state.checked(DEVICES, {"devices": document["devices"]}) if document.get("devices") else None
    except GpuFleetError:
        return None
    return State(environments, devices, set(document["guarded"])).alive()


def restored(folder: Folder) -> tuple[State, list[str]]:
    """The state as it should be, and what is wrong with the files. It writes nothing. The caller holds the lock."""
    backup, faults = _load(folder), []

    def records(name: str, kept: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
        try:
            found = state.records(folder, name)
        except Damaged:
            if kept is None and (folder.read(name) or b"").strip():
                raise
            faults.append(f"{folder.path / name} was damaged")
            return kept
        if found is None and kept:
            faults.append(f"{folder.path / name} was missing")
            return kept
        return found

    environments = records(ENVS, backup.environments if backup else None)
    now = State(environments or [], records(DEVICES, backup.devices if backup else None)).alive()
    if backup:
        faults += _put_back(now, backup)
    for record in (*(one["config"] for one in now.environments), *(one for _, one in now.attachments())):
        if record["gpu_memory"] is not None and state.size_or_none(record["gpu_memory"]) is None:
            faults.append("a memory size was one that genv cannot read")
            record["gpu_memory"] = None
    return now, list(dict.fromkeys(faults))


def _put_back(now: State, backup: State) -> Iterator[str]:
    """Only our own commands end a guarded environment or detach it, and they tell the backup."""
    for environment in backup.environments:
        eid = environment["eid"]
        if eid not in backup.guarded:
            continue
        present = now.environment(eid)
        if present is None:
            now.environments.append(environment)
            yield "an environment had vanished"
        elif present["uid"] != environment["uid"]:
            continue
        now.guarded.add(eid)
        for index, attachment in backup.attachments(eid):
            for device in now.devices or []:
                if device["index"] == index and index not in now.attached(eid):
                    device["attachments"].append(attachment)
                    yield "an attachment had vanished"


def store(folder: Folder, now: State) -> None:
    """The backup goes first. So wherever a write is cut short, the files or their backup are whole."""
    stored = _document(folder)
    document = {
        "version": VERSION,
        "boot_id": boot_id(),
        "guarded": sorted(eid for eid in now.guarded if now.environment(eid)),
        "envs": now.environments,
        "devices": now.devices,
    }
    if stored != document and stored.get("version", VERSION) == VERSION:
        folder.write(BACKUP, json.dumps(document, indent=2).encode())
    for name, items in ((ENVS, now.environments), (DEVICES, now.devices)):
        if items is not None and folder.read(name) != state.serialised(name, items):
            state.save(folder, name, items)


@contextlib.contextmanager
def changing(path: Path, say: Callable[[str], None]) -> Iterator[State]:
    """The state, under genv's lock. What the caller makes of it is stored, unless the caller raises."""
    with opened(path) as folder:
        if folder is None:
            raise GpuFleetError(f"genv's state folder {path} is missing. An admin must run the genv role again.")
        with folder.locked(write=True, say=say):
            now, faults = restored(folder)
            if faults:
                store(folder, now)
                say(f"Repaired genv's state: {'; '.join(faults)}.")
            yield now
            store(folder, now)


def read(path: Path) -> State:
    """The state as the next command will find it."""
    with opened(path) as folder:
        if folder is None:
            return State([], None)
        with folder.locked():
            return restored(folder)[0]
