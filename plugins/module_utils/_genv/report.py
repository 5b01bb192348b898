"""The result of genv_info."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypedDict

from . import backup, hardware, reservations, services, site, state
from .processes import printable


class Report(TypedDict):
    path: str
    environments: list[dict[str, Any]]
    devices: list[dict[str, Any]]
    matches_hardware: bool | None
    problem: str | None
    services: dict[str, bool]
    reservations: list[reservations.Reservation]
    summary: list[str]


def report(path: Path) -> Report:
    state.read(path)  # It raises for a damaged file, which the backup would hide.
    now = backup.read(path)
    found = hardware.ask(site.recorded_environment())
    mismatch = hardware.mismatch(path, now, found)
    running, held = services.running(), list(reservations.listed(now))
    problems = [*filter(None, [mismatch]), *found.problems(), *services.problems(running)]
    return {
        "path": str(path),
        "environments": [
            {
                "id": environment["eid"],
                "name": environment["config"]["name"] and printable(environment["config"]["name"]),
                "user": environment["username"],
                "uid": environment["uid"],
                "created": environment["creation"],
                "gpu_memory": environment["config"]["gpu_memory"],
                "pids": environment["pids"],
                "devices": now.attached(environment["eid"]),
            }
            for environment in now.environments
        ],
        "devices": [
            {
                "index": device["index"],
                "memory_mib": state.size(device["total_memory"]) // state.MIB,
                "attachments": [
                    {"environment": each["eid"], "gpu_memory": each["gpu_memory"], "since": each["time"]}
                    for each in device["attachments"]
                ],
            }
            for device in now.devices or []
        ],
        "matches_hardware": None if now.devices is None or found.error else not mismatch,
        "problem": " ".join(problems) or None,
        "services": running,
        "reservations": held,
        "summary": [*(f"GPU {one['index']}: {reservations.describe(one)}" for one in held), *problems],
    }
