"""What the kernel tells under /sys."""

from __future__ import annotations

import os
from pathlib import Path

GPU_CLASS, NVSWITCH_CLASS = "0x03", "0x0680"


def sys_dir() -> Path:
    return Path(os.environ.get("GPUFLEET_SYS_DIR") or "/sys")


def attribute(path: Path) -> str | None:
    """None where the device lacks it, or has gone."""
    try:
        return path.read_text().strip() or None
    except OSError:
        return None


def has_nvidia_device(pci_class: str) -> bool:
    """Whether one is on the PCI bus, with or without a driver."""
    return any(
        attribute(device / "vendor") == "0x10de" and (attribute(device / "class") or "").startswith(pci_class)
        for device in sys_dir().glob("bus/pci/devices/*")
    )
