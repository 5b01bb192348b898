"""The cgroups of a set of guests: the one thing that does not end with its namespaces."""

import contextlib
import os
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
UNIFIED = MOUNT / "unified" if (MOUNT / "unified" / "cgroup.procs").exists() else MOUNT


def new_name():
    """An unused path below this process's own cgroup, relative to the v2 hierarchy."""
    own = next(line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::"))
    return Path(own.lstrip("/"), f"gpufleet-guests-{os.urandom(4).hex()}")


def remove(cgroup, root=UNIFIED):
    for directory, _, _ in os.walk(root / cgroup, topdown=False):
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(directory)
