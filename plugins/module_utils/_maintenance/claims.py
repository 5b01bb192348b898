"""Names a run by its process, so that the next one on that machine can tell that it has ended."""

from __future__ import annotations

import os
import socket
from pathlib import Path

_PID_NAMESPACE = Path("/proc/self/ns/pid")


def run_id(pid: int) -> str:
    # Containers can share a host name. Only Linux has the file, and a controller may run something else.
    namespace = _PID_NAMESPACE.stat().st_ino if _PID_NAMESPACE.exists() else 0
    return f"{socket.gethostname()}/{namespace}/{pid}"


def has_ended(run: str) -> bool:
    """False also for a run on another machine, of which nothing is known."""
    pid = run.rpartition("/")[2]
    if not pid.isdigit() or run != run_id(int(pid)):
        return False
    try:
        os.kill(int(pid), 0)
    except (ProcessLookupError, PermissionError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def describe(run: str) -> str:
    return f"process {run.rpartition('/')[2]} on {run.partition('/')[0]}"
