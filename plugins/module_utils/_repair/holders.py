"""The processes that keep a GPU's device file open, and the services among them that we know."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Collection

from .._base import dcgm_record, systemd
from .._base.polling import poll
from .._base.sysfs import attribute, sys_dir
from .._policy import persistenced

# In the order in which they stop: an exporter is a client of DCGM. Fabric manager is never among them.
VENDOR_UNITS = (
    dcgm_record.EXPORTER,
    "dcgm-exporter.service",
    dcgm_record.ENGINE,
    "dcgm.service",
    persistenced.UNIT,
)
# For a client that is just ending, or that only looks at the GPUs for a moment.
PATIENCE = 10.0
_FABRIC_MANAGER = "nv-fabricmanage"  # The kernel cuts a name to 15 characters. A reset works beside it.


def running_units() -> list[str]:
    return [unit for unit in VENDOR_UNITS if systemd.is_active(unit)]


def remaining(minors: Collection[int | None]) -> list[str]:
    """Who still holds these GPUs after a short wait."""
    found = poll(lambda: _processes(minors), lambda found: not found, PATIENCE)
    has_modeset = attribute(sys_dir() / "module/nvidia_drm/parameters/modeset") == "Y"
    return [*found, *(["the kernel module nvidia_drm"] if has_modeset else [])]


def _processes(minors: Collection[int | None]) -> list[str]:
    # By the end of the path, which also finds a container's own device file.
    endings = tuple(f"/dev/nvidia{minor}" for minor in minors)
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended.
            if any(target.endswith(endings) for target in _open_files(folder)):
                # Any user can name a process, and must not steer the admin's terminal with it.
                name = re.sub(r"[^ -~]", "?", (folder / "comm").read_text(errors="replace").strip())
                found += [] if name == _FABRIC_MANAGER else [f"{name} (pid {folder.name})"]
    return found


def _open_files(process: Path) -> list[str]:
    targets = []
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            targets.append(os.readlink(descriptor))
    return targets
