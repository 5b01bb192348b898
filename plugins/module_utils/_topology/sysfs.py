"""What the kernel knows of PCI devices: their place in the bus tree, their CPUs, and which are RDMA NICs."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from .._base.sysfs import attribute, sys_dir

_ADDRESS = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"


class Device(NamedTuple):
    host_bridge: str
    path: tuple[str, ...]  # The addresses from the root port down to the device itself.
    numa_node: str | None
    cpus: str | None


def pci_device(bus_id: str) -> Device | None:
    """The device with NVML's bus id, whose domain has eight digits where the kernel's has four."""
    domain, _, rest = bus_id.lower().partition(":")
    return _device(sys_dir() / "bus/pci/devices" / f"{domain.lstrip('0'):0>4}:{rest}")


def rdma_nics() -> dict[str, Device]:
    """By name, in natural order. Virtual functions lie where their card does, and software devices lie nowhere."""
    try:
        entries = list((sys_dir() / "class/infiniband").iterdir())
    except OSError:
        return {}
    entries.sort(key=lambda entry: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(8), entry.name))
    found = {entry.name: _device(entry / "device") for entry in entries if not os.path.lexists(entry / "device/physfn")}
    return {name: device for name, device in found.items() if device}


def link_between(a: Device, b: Device) -> str:
    if a.host_bridge != b.host_bridge:
        return "NODE" if a.numa_node == b.numa_node else "SYS"
    shared = len(set(a.path[:-1]) & set(b.path[:-1]))
    below = max(len(a.path), len(b.path)) - 1 - shared
    if not shared:
        return "PIX" if a.path[-1][:-1] == b.path[-1][:-1] else "PHB"
    # Within one switch the paths part at its downstream ports, so one bridge is left on each side.
    return "PIX" if below <= 1 else "PXB"


def _device(link: Path) -> Device | None:
    place = Path(os.path.realpath(link))
    bridges = [part for part in place.parts if re.fullmatch(r"pci[0-9a-f]{4,8}:[0-9a-f]{2}", part)]
    if not bridges or not re.fullmatch(_ADDRESS, place.name) or not os.path.isdir(place):
        return None
    numa_node = attribute(place / "numa_node")
    path = tuple(part for part in place.parts if re.fullmatch(_ADDRESS, part))
    return Device(bridges[0], path, None if numa_node == "-1" else numa_node, attribute(place / "local_cpulist"))
