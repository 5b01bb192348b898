"""Root's care of the state folder: who may use it, and that it follows the hardware and outlives no boot."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping

from .._base.errors import Damaged, GpuFleetError, Invalid
from .._base.files import make_directory, os_errors_as_messages
from . import backup, hardware, state
from .folder import BACKUP, DEVICES, ENVS, LOCK, Folder, opened


@dataclass
class Outcome:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def prepare(path: Path, gid: int | None, found: hardware.Hardware, outcome: Outcome, write: bool) -> None:
    """Makes the folder usable by everyone, or by one group, and brings its list of GPUs up to date."""
    outcome.warnings += found.problems()
    if not os.path.lexists(path):
        outcome.changes.append(f"create {path}")
        if not write:
            return
        make_directory(path.parent)
        with os_errors_as_messages("create", path):
            path.mkdir(0o700, exist_ok=True)
    with opened(path) as folder:
        if folder is None:
            raise GpuFleetError(f"{path} was removed during the run. Run the role again.")
        _refuse_foreign(folder)
        _set_access(folder, gid, outcome, write)
        with folder.locked(write):
            if folder.status(ENVS) is None:
                outcome.changes.append(f"create {path / ENVS}")
            if folder.status(BACKUP) is None:
                outcome.changes.append(f"create {path / BACKUP}")
            _follow_hardware(folder, found, outcome, write)


def _refuse_foreign(folder: Folder) -> None:
    """A slip such as `genv_tmpdir: /var/tmp` must not open that folder to everyone, or close it."""
    names = os.listdir(folder.descriptor)
    if names and not {LOCK, ENVS, DEVICES}.intersection(names):
        raise Invalid(f"genv_tmpdir {folder.path} holds other files than genv's. Give genv a folder of its own.")


def _set_access(folder: Folder, gid: int | None, outcome: Outcome, write: bool) -> None:
    owner, mode = ((os.geteuid(), os.getegid()), 0o777) if gid is None else ((os.geteuid(), gid), 0o2770)

    def differs(descriptor: int, path: Path, wanted: int) -> bool:
        now = os.fstat(descriptor)
        if ((now.st_uid, now.st_gid), stat.S_IMODE(now.st_mode)) == (owner, wanted):
            return False
        outcome.changes.append(f"give {path} owner {owner[0]}:{owner[1]} and mode {wanted:04o}")
        return True

    with os_errors_as_messages("set the owner and mode of", folder.path):
        if differs(folder.descriptor, folder.path, mode) and write:
            os.fchown(folder.descriptor, *owner)
            os.fchmod(folder.descriptor, mode)
        for name in (LOCK, ENVS, DEVICES, BACKUP):
            with folder.file(name) as descriptor:
                if descriptor is not None and differs(descriptor, folder.path / name, mode & 0o666) and write:
                    folder.share(descriptor)


def _follow_hardware(folder: Folder, found: hardware.Hardware, outcome: Outcome, write: bool) -> None:
    now, faults = backup.restored(folder)
    if faults:
        outcome.changes.append(f"repair the state ({'; '.join(faults)})")
    if found.memory_mib is not None and now.memory_mib != found.memory_mib:
        if now.attached():
            outcome.warnings.append(
                f"{hardware.mismatch(folder.path, now, found)} It stays so while GPUs {now.attached()} are attached."
            )
        else:
            outcome.changes.append(f"list {len(found.memory_mib)} GPUs in {folder.path / DEVICES}")
            now.devices = state.blank_devices(found.memory_mib)
    if write:
        backup.store(folder, now)


def boot_time() -> float:
    """When process 1 started. In a container that is later than the kernel did."""
    kernel = re.findall(r"^btime (\d+)$", Path("/proc/stat").read_text(), re.MULTILINE)[0]
    ticks = Path("/proc/1/stat").read_text().rpartition(")")[2].split()[19]
    return int(kernel) + int(ticks) / os.sysconf("SC_CLK_TCK")


def after_boot(path: Path, booted: float, environment: Mapping[str, str]) -> Outcome:
    """Drops the environments of an earlier boot, which genv keeps for as long as any process has their old pid."""
    outcome = Outcome()
    with opened(path) as folder:
        if folder is None:
            return outcome
        with folder.locked(write=True):
            status = folder.status(ENVS)
            if status is not None and status.st_mtime < booted:
                _drop_environments(folder, outcome)
        found = hardware.ask(environment)
        outcome.warnings += found.problems()
        with folder.locked(write=True):
            _follow_hardware(folder, found, outcome, write=True)
    return outcome


def _drop_environments(folder: Folder, outcome: Outcome) -> None:
    """Nothing of the last boot is worth keeping, so a damaged file is no obstacle."""
    devices: list[dict[str, Any]] = []
    with contextlib.suppress(Damaged):
        devices = state.records(folder, DEVICES) or []
    if folder.read(ENVS) != state.serialised(ENVS, []):
        outcome.changes.append("drop the environments of the last boot")
    # An environment's id is a pid too, so a new one could inherit attachments.
    backup.store(folder, state.State([], [{**device, "attachments": []} for device in devices]))


def clear(path: Path, outcome: Outcome, write: bool) -> None:
    """Removes the folder, unless it is in use, is damaged or holds something that is not genv's."""
    try:
        with opened(path) as folder:
            if folder is None:
                return
            with folder.locked():
                if state.load(folder).environments or backup.restored(folder)[0].environments:
                    raise GpuFleetError("It has live environments.")
                outcome.changes.append(f"remove {path}")
                if write:
                    _empty(folder)
                    with os_errors_as_messages("remove", path):
                        path.rmdir()
    except GpuFleetError as error:
        outcome.warnings.append(f"{path} was kept. {error}")


def _empty(folder: Folder) -> None:
    with contextlib.suppress(OSError):
        locks = os.open("devices", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder.descriptor)
        try:
            for name in os.listdir(locks):
                if name.endswith(".lock"):
                    os.unlink(name, dir_fd=locks)
        finally:
            os.close(locks)
        os.rmdir("devices", dir_fd=folder.descriptor)
    for name in (ENVS, DEVICES, BACKUP, LOCK):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder.descriptor)
