"""With PrologFlags=RunInJob and ConstrainDevices=yes the hooks run in the job's cgroup.

NVML then lists only the job's GPUs, and numbers them from 0.
"""

from __future__ import annotations

import contextlib
import os
import re

DEVICES = "/dev"
DRIVER_GPUS = "/proc/driver/nvidia/gpus"


def open_gpus() -> int | None:
    """How many GPUs this process may open, or None if no cgroup keeps it from any."""
    files = [os.path.join(DEVICES, name) for name in os.listdir(DEVICES) if re.fullmatch(r"nvidia[0-9]+", name)]
    # This asks the cgroup without waking the GPU, as opening it would.
    allowed = [file for file in files if os.access(file, os.R_OK)]
    return None if allowed == files else len(allowed)


def index_outside(pci_bus_id: str | None) -> int | None:
    """A GPU's index among all of the node's, which go by PCI address."""
    with contextlib.suppress(OSError, ValueError):
        return sorted(os.listdir(DRIVER_GPUS)).index(pci_bus_id or "")
    return None
