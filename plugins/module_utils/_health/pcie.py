"""Checks of a GPU's PCIe link. A slow link only warns, unless the admin has said what it must be."""

from __future__ import annotations

from typing import Iterator

from .._gpu import Gpu
from .options import Options
from .verdict import FAIL, NONE, REBOOT, WARN, CannotTell, Problem

# Boards that clouds, servers and workstations give eight lanes by design, while NVML still reports 16 as the most.
_CONTENT_WITH_X8 = {"T4", "T4G", "A2", "A10", "A10G", "A16", "L4", "GeForce", "RTX"}
_BUSY_PERCENT = 50


def pcie_width(gpu: Gpu, options: Options) -> Iterator[Problem]:
    width, least = gpu.call("GetCurrPcieLinkWidth"), options.min_pcie_width
    if not width:
        raise CannotTell("the driver reports no link, as in some virtual machines")
    if least is not None:
        if width < least:
            yield Problem(
                FAIL, REBOOT, f"its PCIe link is x{width}, below min_pcie_width {least}. Reseat it if that lasts."
            )
        return
    most = gpu.call("GetMaxPcieLinkWidth")
    if width < most and not (width >= 8 and _CONTENT_WITH_X8.intersection((gpu.name or "").split())):
        yield Problem(
            WARN, REBOOT, f"its PCIe link is x{width} of x{most}. Set min_pcie_width if the slot is that narrow."
        )


def pcie_generation(gpu: Gpu, options: Options) -> Iterator[Problem]:
    least = options.min_pcie_generation
    wanted = gpu.call("GetMaxPcieLinkGeneration") if least is None else least
    if gpu.call("GetCurrPcieLinkGeneration") >= wanted:
        return
    use = gpu.maybe("GetUtilizationRates")
    if not use or use.gpu < _BUSY_PERCENT:
        raise CannotTell("an idle board slows its link to save power, and this one is not known to be busy")
    # Utilisation looks back up to a second, and a job may have started since the first reading, or ended.
    generation = gpu.call("GetCurrPcieLinkGeneration")
    if generation < wanted:
        severity = WARN if least is None or not gpu.maybe("GetComputeRunningProcesses") else FAIL
        yield Problem(severity, REBOOT, f"its PCIe link runs at gen {generation} under load, not at gen {wanted}.")


def pcie_replays(gpu: Gpu, options: Options) -> Iterator[Problem]:
    count, most = gpu.call("GetPcieReplayCounter"), options.max_pcie_replays
    if count > most:
        yield Problem(WARN, NONE, f"PCIe replays: {count} (limit {most}). Check its seating and its riser.")
