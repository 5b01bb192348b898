"""The result of genv_info."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import site, state


def report(path: Path) -> dict[str, Any]:
    now = state.read(path)
    found = state.hardware(site.recorded_environment())
    mismatch = state.mismatch(path, now, found)
    return {
        "path": str(path),
        "environments": [
            {
                "id": environment["eid"],
                "name": environment["config"]["name"],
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
        "problem": mismatch or found.error,
    }
