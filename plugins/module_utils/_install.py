"""Puts files and systemd units in place, for roles that would otherwise need a task for each."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import subprocess
from pathlib import Path
from typing import Any

from ._errors import GpuFleetError
from ._files import read_bytes, remove, write_atomically
from ._program import run_program

UNIT_FOLDER = Path("/etc/systemd/system")
_LARGEST = 64 << 20
_SYSTEMCTL_SECONDS = 600


def put_file(path: Path, content: bytes | None, mode: int, check: bool) -> bool:
    """Writes the file, or removes it for None. True if that is a change."""
    if content is None:
        changed = os.path.lexists(path)
        if changed and not check:
            remove(path)
            _prune(path.parent)
        return changed
    if read_bytes(path, _LARGEST) == content and stat.S_IMODE(path.stat().st_mode) == mode:
        return False
    if not check:
        write_atomically(path, content, mode)
    return True


def _prune(folder: Path) -> None:
    with contextlib.suppress(OSError):
        while "gpufleet" in str(folder) or folder.name.endswith(".service.d"):
            folder.rmdir()
            folder = folder.parent


class _Systemd:
    def __init__(self, check: bool) -> None:
        self.running = os.path.isdir("/run/systemd/system")
        self.actions: list[str] = []
        self._check = check

    def says(self, question: str, unit: str) -> str:
        if not shutil.which("systemctl"):
            return ""
        return subprocess.run(["systemctl", question, "--", unit], capture_output=True, text=True, check=False).stdout

    def is_enabled(self, unit: str) -> bool:
        return self.says("is-enabled", unit).strip() == "enabled"

    def is_active(self, unit: str) -> bool:
        return self.running and self.says("is-active", unit).strip() in ("active", "activating", "reloading")

    def do(self, action: str, *units: str) -> None:
        self.actions.append(" ".join((action, *units)))
        if not self._check:
            run_program(["systemctl", action, "--", *units], seconds=_SYSTEMCTL_SECONDS)

    def turn_off(self, unit: dict[str, Any]) -> None:
        name = unit["name"]
        if unit["started"] is False and self.running:
            if self.is_active(name):
                self.do("stop", name)
            if self.says("is-active", name).strip() == "failed":
                self.do("reset-failed", name)
        if unit["enabled"] is False and self.is_enabled(name):
            self.do("disable", name)

    def turn_on(self, unit: dict[str, Any], rewritten: bool) -> None:
        name = unit["name"]
        if unit["enabled"] and (rewritten or not self.is_enabled(name)):
            self.do("reenable", name)  # Unlike enable, it also drops the links of an earlier [Install] section.
        if unit["started"] is False or not self.running or not (unit["started"] or unit["restart"]):
            return
        if not self.is_active(name):
            if unit["started"]:
                self.do("start", name)
        elif unit["restart"] or rewritten:
            self.do("restart", name)


def install(files: list[dict[str, Any]], units: list[dict[str, Any]], check: bool) -> dict[str, Any]:
    if any(unit["enabled"] or unit["started"] for unit in units) and not shutil.which("systemctl"):
        raise GpuFleetError("This role installs systemd units, and the node has no systemctl. Nothing was changed.")
    systemd = _Systemd(check)
    for unit in units:
        systemd.turn_off(unit)
    changed, diff = [], []
    for file in files:
        path, content = Path(file["path"]), file["content"]
        before = (read_bytes(path, _LARGEST) or b"").decode(errors="replace")
        if put_file(path, None if content is None else content.encode(), int(file["mode"], 8), check):
            changed.append(path)
            diff.append(
                {"before_header": str(path), "after_header": str(path), "before": before, "after": content or ""}
            )
    if systemd.running and any(UNIT_FOLDER in path.parents for path in changed):
        systemd.do("daemon-reload")
    for unit in units:
        systemd.turn_on(unit, UNIT_FOLDER / unit["name"] in changed)
    return {
        "changed": bool(changed or systemd.actions),
        "changed_files": list(map(str, changed)),
        "actions": systemd.actions,
        "diff": diff,
    }
