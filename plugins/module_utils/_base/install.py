"""Puts files and systemd units in place, for roles that would otherwise need a task for each."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence, TypedDict

from . import systemd
from .edits import Edits, File
from .errors import GpuFleetError
from .paths import UNIT_FOLDER


class Unit(NamedTuple):
    """None leaves that side of the unit alone. `restart` restarts it if it is running."""

    name: str
    enabled: bool | None = None
    started: bool | None = None
    restart: bool = False


class Installed(TypedDict):
    changed: bool
    changed_files: list[str]
    actions: list[str]
    diff: list[dict[str, str]]


def install(files: Mapping[Path, File | None], units: Sequence[Unit], check: bool) -> Installed:
    if not shutil.which("systemctl"):
        if any(unit.enabled or unit.started for unit in units):
            raise GpuFleetError("This role installs systemd units, and the node has no systemctl.", unchanged=True)
        units = []
    edits = Edits(files)
    actions: list[str] = []

    def do(action: str, *names: str) -> None:
        actions.append(" ".join((action, *names)))
        if not check:
            systemd.systemctl(action, *names)

    for unit in units:
        if unit.started is False and systemd.is_active(unit.name):
            do("stop", unit.name)
        if unit.started is False and systemd.has_failed(unit.name):
            do("reset-failed", unit.name)
        if unit.enabled is False and systemd.is_enabled(unit.name):
            do("disable", unit.name)
    changed = edits.apply(check)
    if systemd.is_running() and any(UNIT_FOLDER in path.parents for path in changed):
        do("daemon-reload")
    for unit in units:
        for action in _turn_on(unit, rewritten=UNIT_FOLDER / unit.name in changed):
            do(action, unit.name)
    return {
        "changed": bool(changed or actions),
        "changed_files": [str(path) for path in changed],
        "actions": actions,
        "diff": edits.diff(),
    }


def _turn_on(unit: Unit, rewritten: bool) -> list[str]:
    actions = []
    if unit.enabled and (rewritten or not systemd.is_enabled(unit.name)):
        actions.append("reenable")  # Unlike enable, it also drops the links of an earlier [Install] section.
    if unit.started is False or not (unit.started or unit.restart) or not systemd.is_running():
        return actions
    if not systemd.is_active(unit.name):
        return [*actions, "start"] if unit.started else actions
    return [*actions, "restart"] if unit.restart or rewritten else actions
