"""How the GPUs are linked.

By default GPUs 0 and 1 share a PCIe switch, as do 2 and 3 and so on, and each four share a socket. Two or more like
boards from the A100 on sit on NVSwitches, V100 form a DGX-1's mesh, and every GPU is near all of this machine's CPUs.

Readings: `pcie_path` is [socket, host bridge, root port, switch], or null where the driver cannot tell, as in some
virtual machines. `nvlinks` says for each link "switch", the index of a GPU, or null. `volatile_nvlinks_down` lists
links. `cpu_affinity` and `numa_affinity` are lists such as "0-15,32-47", or null.
"""

from __future__ import annotations

import os
from ctypes import c_ulonglong

from gpusim.abi import Pointer, api
from gpusim.boards import AMPERE, VOLTA
from gpusim.errors import INVALID_ARGUMENT, NOT_SUPPORTED, Status
from gpusim.library.identity import PciInfo, nvmlDeviceGetPciInfo_v3
from gpusim.model import Gpu

_SWITCH = "switch"
_DGX1 = ("123344", "022355", "011336", "001227", "005677", "114667", "245577", "344566")  # Far ends.


@api()
def nvmlDeviceGetTopologyCommonAncestor(a: Gpu, b: Gpu, out: Pointer) -> None:
    paths = [gpu.reading("pcie_path", [gpu.index // 4, gpu.index // 2, 0, 0]) for gpu in (a, b)]
    if None in paths:
        raise Status(NOT_SUPPORTED)
    shared = next((at for at, (one, other) in enumerate(zip(*paths)) if one != other), 4)
    out.put(0 if a.index == b.index else 50 - 10 * shared)


def _put_mask(listed: str | int | None, words: int, out: Pointer) -> None:
    if not words:
        raise Status(INVALID_ARGUMENT)
    if listed is None:
        raise Status(NOT_SUPPORTED)
    mask = 0
    for first, _, last in (run.partition("-") for run in str(listed).split(",") if run):
        mask |= (2 << int(last or first)) - (1 << int(first))
    out.to(c_ulonglong * words)[:] = [mask >> 64 * word & (1 << 64) - 1 for word in range(words)]


@api()
def nvmlDeviceGetCpuAffinity(gpu: Gpu, words: int, out: Pointer) -> None:
    _put_mask(gpu.reading("cpu_affinity", f"0-{(os.cpu_count() or 1) - 1}"), words, out)


@api()
def nvmlDeviceGetMemoryAffinity(gpu: Gpu, words: int, out: Pointer) -> None:
    _put_mask(gpu.reading("numa_affinity", "0"), words, out)


def link_count(gpu: Gpu) -> int:
    gpu.need("nvlink")
    return {VOLTA: 6, AMPERE: 12}.get(gpu.board.architecture, 18)


def _wired_to(gpu: Gpu, link: int) -> str | int | None:
    if "nvlinks" in gpu["readings"]:
        return [*gpu["readings"]["nvlinks"], *[None] * link_count(gpu)][link]
    alike = [other.index for other in gpu.node.gpus if other.board.name == gpu.board.name]
    if gpu.board.architecture > VOLTA or len(alike) > len(_DGX1):
        return _SWITCH if len(alike) > 1 else None
    peer = int(_DGX1[alike.index(gpu.index)][link])
    return alike[peer] if peer < len(alike) else None


def on_switch(gpu: Gpu) -> bool:
    return "nvlink" in gpu.board.features and _wired_to(gpu, 0) == _SWITCH


def linked_gpus(gpu: Gpu) -> set[int]:
    links = range(link_count(gpu) if "nvlink" in gpu.board.features else 0)
    return {end for end in (_wired_to(gpu, link) for link in links) if isinstance(end, int)}


def far_end(gpu: Gpu, link: int) -> str | int | None:
    """None for a link that is not up."""
    if link >= link_count(gpu):
        raise Status(INVALID_ARGUMENT)
    if gpu["mig"]["current"]:
        raise Status(NOT_SUPPORTED)
    return None if link in gpu.reading("volatile_nvlinks_down", ()) else _wired_to(gpu, link)


def _live_end(gpu: Gpu, link: int) -> str | int:
    end = far_end(gpu, link)
    if end is None:
        raise Status(NOT_SUPPORTED)
    return end


@api()
def nvmlDeviceGetNvLinkState(gpu: Gpu, link: int, out: Pointer) -> None:
    out.put(far_end(gpu, link) is not None)


@api()
def nvmlDeviceGetNvLinkRemoteDeviceType(gpu: Gpu, link: int, out: Pointer) -> None:
    out.put(2 if _live_end(gpu, link) == _SWITCH else 0)


@api()
def nvmlDeviceGetNvLinkRemotePciInfo_v2(gpu: Gpu, link: int, out: Pointer) -> None:
    end = _live_end(gpu, link)
    if isinstance(end, int):
        nvmlDeviceGetPciInfo_v3(gpu.node.gpus[end], out)
    else:
        bus = 0xC4 + link // 3
        bus_id = f"00000000:{bus:02X}:00.0".encode()
        out.fill(PciInfo, legacy=bus_id[4:], domain=0, bus=bus, device=0, device_id=0x1AF110DE, bus_id=bus_id)
