"""The node's sockets and cores, from sysfs."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterable


def format_ranges(numbers: Iterable[int]) -> str:
    """Numbers as the kernel lists them: 0-15,32-47."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def cpu_layout(root: Path = Path("/sys/devices/system/cpu")) -> dict[str, Any] | None:
    sockets: dict[int, dict[int, str]] = {}
    for folder in root.glob("cpu[0-9]*"):
        with contextlib.suppress(OSError, ValueError):  # An offline CPU has no topology.
            # Its siblings name a core for certain; core_id repeats between the dies of a package.
            core = (folder / "topology/thread_siblings_list").read_text()
            socket = int((folder / "topology/physical_package_id").read_text())
            sockets.setdefault(socket, {})[int(folder.name[3:])] = core
    if not sockets:
        return None
    rows: list[dict[str, Any]] = [
        {"id": socket, "cores": len(set(cpus.values())), "cpus": format_ranges(cpus)}
        for socket, cpus in sorted(sockets.items())
    ]
    return {"sockets": rows, "threads_per_core": sum(map(len, sockets.values())) // sum(row["cores"] for row in rows)}
