"""The topology of this node. NVML is asked first, then the user's text, then sysfs."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from typing import Any, Literal, Sequence

from .._base.cpu import format_ranges
from .._base.errors import Invalid
from .._base.values import is_blank
from .._nvml.gpu import Gpu
from .._nvml.nvlinks import leads_to_switch, link_states
from .._nvml.session import Nvml, NvmlError
from . import links, sysfs
from .matrix import parse

# Two GPUs on one board (level 0) share that board's switch, and nvidia-smi calls it PIX too.
_LEVELS = {0: "PIX", 10: "PIX", 20: "PXB", 30: "PHB", 40: "NODE", 50: "SYS"}
_MASK_WORDS = 128  # Of 64 bits, for the 8,192 CPUs that Linux can have.
_NODE_SCOPE = 0
_SWITCH = "switch"


class _UserMatrix:
    """The user's matrix, by GPU index. It is looked at only where NVML cannot tell, and must fit the node then."""

    def __init__(self, text: Any, gpus: list[Gpu]) -> None:
        self._topology = parse_text(text)
        self._present = [gpu.index for gpu in gpus]
        self._rows = {gpu["index"]: row for row, gpu in enumerate(self._topology["gpus"])} if self._topology else {}
        self.fits = sorted(self._rows) == self._present

    def link(self, a: Gpu, b: Gpu) -> str | None:
        if not self._topology:
            return None
        if not self.fits:
            raise Invalid(
                f"The topology matrix has the GPUs {format_ranges(self._rows)}, but this node has "
                f"{format_ranges(self._present)}. Give the output of `nvidia-smi topo -m` for this kind of node."
            )
        return self._topology["links"][self._rows[a.index]][self._rows[b.index]]

    def affinity(self, gpu: Gpu, key: Literal["cpu_affinity", "numa_affinity"]) -> str | None:
        return self._topology["gpus"][self._rows[gpu.index]][key] if self._topology and self.fits else None

    def nics(self, gpus: list[Gpu]) -> tuple[list[str], list[list[str]]]:
        if not (self._topology and self.fits):
            return [], [[] for _ in gpus]
        return self._topology["nics"], [self._topology["nic_links"][self._rows[gpu.index]] for gpu in gpus]


def parse_text(text: Any) -> links.Topology | None:
    """The topology in the user's text, or None where there is no text."""
    return None if is_blank(text) or text == [] else parse(text)


def discover_topology(nvml: Nvml, gpus: list[Gpu], text: Any = None) -> links.Topology | None:
    """None where nothing tells how the GPUs are linked. A lost GPU is left out, so that it is never picked."""
    given = _UserMatrix(text, gpus)
    healthy = [gpu for gpu in gpus if not gpu.error]
    places = {gpu: sysfs.pci_device(gpu.pci_bus_id) if gpu.pci_bus_id else None for gpu in healthy}
    ends = {gpu: _nvlink_ends(gpu) for gpu in healthy}
    cells = {(gpu, gpu): links.SELF for gpu in healthy}
    for a, b in itertools.combinations(healthy, 2):
        cell = (
            _nvlink(a, b, ends)
            or _LEVELS.get(a.call_or_none("GetTopologyCommonAncestor", b.handle))
            or given.link(a, b)
            or _pcie(places[a], places[b])
        )
        if cell is None:
            return None
        cells[a, b] = cells[b, a] = cell
    if not healthy:
        return None
    nics, nic_links = _nics(list(places.values())) or given.nics(healthy)
    return {
        "gpus": [_describe(gpu, places[gpu], given) for gpu in healthy],
        "nics": nics,
        "links": [[cells[a, b] for b in healthy] for a in healthy],
        "nic_links": nic_links,
    }


def _nvlink_ends(gpu: Gpu) -> Counter[Any]:
    """How many live links end at an NVSwitch, and how many at each PCI slot."""
    ends: Counter[Any] = Counter()
    with contextlib.suppress(NvmlError):  # The PCIe path still holds.
        for link in (link for link, up in link_states(gpu).items() if up):
            if leads_to_switch(gpu, link):
                ends[_SWITCH] += 1
            else:
                far = gpu.call_or_none("GetNvLinkRemotePciInfo", link)
                ends[far and f"{far.domain:04x}:{far.bus:02x}:{far.device:02x}.0"] += 1
    return ends


def _nvlink(a: Gpu, b: Gpu, ends: dict[Gpu, Counter[Any]]) -> str | None:
    direct = min(ends[a][b.pci_bus_id], ends[b][a.pci_bus_id]) if a.pci_bus_id and b.pci_bus_id else 0
    count = direct + min(ends[a][_SWITCH], ends[b][_SWITCH])
    return f"NV{count}" if count else None


def _pcie(a: sysfs.Device | None, b: sysfs.Device | None) -> str | None:
    return sysfs.link_between(a, b) if a and b else None


def _nics(places: list[sysfs.Device | None]) -> tuple[list[str], list[list[str]]] | None:
    nics, known = sysfs.rdma_nics(), [place for place in places if place]
    if not nics or len(known) < len(places):
        return None
    return list(nics), [[sysfs.link_between(place, nic) for nic in nics.values()] for place in known]


def _describe(gpu: Gpu, place: sysfs.Device | None, given: _UserMatrix) -> links.GpuEntry:
    cpus = _members(gpu.call_or_none("GetCpuAffinity", _MASK_WORDS)) or given.affinity(gpu, "cpu_affinity")
    nodes = _members(gpu.call_or_none("GetMemoryAffinity", _MASK_WORDS, _NODE_SCOPE)) or given.affinity(
        gpu, "numa_affinity"
    )
    memory = gpu.call_or_none("GetMemoryInfo")
    processes = gpu.call_or_none("GetComputeRunningProcesses") or []
    return {
        "index": gpu.index,
        "cpu_affinity": cpus or (place.cpus if place else None),
        "numa_affinity": nodes or (place.numa_node if place else None),
        "minor": gpu.minor,
        "memory_mib": memory and memory.total >> 20,
        "used_memory_mib": sum(process.usedGpuMemory or 0 for process in processes) >> 20,
        "pids": sorted({process.pid for process in processes}),
    }


def _members(mask: Sequence[int] | None) -> str:
    return format_ranges(
        64 * at + bit for at, word in enumerate(mask or ()) if word for bit in range(64) if word >> bit & 1
    )
