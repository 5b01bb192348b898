"""The PCIe link and its error counters.

pcie_width and pcie_generation fix the link. pcie_idle_width and pcie_idle_generation hold only while the GPU is idle.
pcie_slot_width and pcie_slot_generation are the most that NVML calls possible. An `integrated` GPU, as in a DGX Spark,
has no real link: it reads x1 of x16 at generation 1, and has no throughput and no memory of its own.

volatile_pcie_replays is a count, and volatile_pcie_errors has one for each name in ERRORS.
"""

from __future__ import annotations

from gpusim.abi import Pointer, api
from gpusim.boards import HOPPER
from gpusim.errors import NOT_SUPPORTED, Status
from gpusim.library.activity import utilization
from gpusim.model import Gpu

# By NVML's field id.
ERRORS = {
    95: "replay_rollovers",
    169: "recoveries",
    173: "correctable",
    174: "naks_received",
    175: "receiver",
    176: "bad_tlp",
    177: "naks_sent",
    178: "bad_dllp",
    179: "non_fatal",
    180: "fatal",
    181: "unsupported_requests",
    182: "lcrc",
    183: "lane",
}
_FASTEST_SLOT = 5
_BUS_PCIE = 2


def _top_generation(gpu: Gpu) -> int:
    slot = gpu.reading("pcie_slot_generation", 1 if gpu.reading("integrated", False) else _FASTEST_SLOT)
    return min(gpu.board.pcie_generation, slot)


def _top_width(gpu: Gpu) -> int:
    return gpu.reading("pcie_slot_width", 16)


@api()
def nvmlDeviceGetMaxPcieLinkGeneration(gpu: Gpu, out: Pointer) -> None:
    out.put(_top_generation(gpu))


@api(since=525)
def nvmlDeviceGetGpuMaxPcieLinkGeneration(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.board.pcie_generation)


@api()
def nvmlDeviceGetCurrPcieLinkGeneration(gpu: Gpu, out: Pointer) -> None:
    generation = _top_generation(gpu)
    if not utilization(gpu):
        generation = gpu.reading("pcie_idle_generation", generation if "nvlink" in gpu.board.features else 1)
    out.put(gpu.reading("pcie_generation", generation))


@api()
def nvmlDeviceGetMaxPcieLinkWidth(gpu: Gpu, out: Pointer) -> None:
    out.put(_top_width(gpu))


@api()
def nvmlDeviceGetCurrPcieLinkWidth(gpu: Gpu, out: Pointer) -> None:
    width = 1 if gpu.reading("integrated", False) else min(gpu.board.pcie_width, _top_width(gpu))
    if not utilization(gpu):
        width = gpu.reading("pcie_idle_width", width)
    out.put(gpu.reading("pcie_width", width))


@api()
def nvmlDeviceGetPcieReplayCounter(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.reading("volatile_pcie_replays", 0))


@api(since=495)
def nvmlDeviceGetBusType(gpu: Gpu, out: Pointer) -> None:
    out.put(_BUS_PCIE)


@api(since=545)
def nvmlDeviceGetC2cModeInfoV(gpu: Gpu, out: Pointer) -> None:
    """Whether the GPU reaches its CPU over NVLink-C2C."""
    enabled = "c2c" in gpu.board.features or gpu.reading("integrated", False)
    if not enabled and gpu.board.architecture < HOPPER:
        raise Status(NOT_SUPPORTED)
    out.put(enabled)
