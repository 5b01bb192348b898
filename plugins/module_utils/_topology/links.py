"""A topology, and the kinds of link between two devices, under the names that nvidia-smi gives them."""

from __future__ import annotations

import re
from typing import Any, TypedDict

SELF = "X"
PCIE_SCORES = {"PIX": 50, "PXB": 40, "PHB": 30, "NODE": 20, "SYS": 10}
NVLINK_SCORE = 100
ALLOWED = "X, NV1 to NV99, PIX, PXB, PHB, NODE, SYS and SOC"
MAX_GPUS = 128


class GpuEntry(TypedDict, total=False):
    """A matrix tells only the index and the affinities."""

    index: int
    cpu_affinity: str | None
    numa_affinity: str | None
    minor: int | None
    memory_mib: int | None
    used_memory_mib: int
    pids: list[int]


class Topology(TypedDict):
    gpus: list[GpuEntry]
    nics: list[str]
    links: list[list[str]]
    nic_links: list[list[str]]


def link(cell: Any) -> str | None:
    """A cell in today's spelling, or None if it is no link."""
    name = str(cell).strip().upper()
    if name == "SOC":
        return "SYS"
    return name if name == SELF or name in PCIE_SCORES or re.fullmatch(r"NV[1-9][0-9]?", name) else None


def score(name: str) -> int:
    return NVLINK_SCORE * int(name[2:]) if name.startswith("NV") else PCIE_SCORES.get(name, 0)
