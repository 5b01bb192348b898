"""Checks of a GPU's PCIe link. A slow link only warns, unless the admin has said what it must be."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..._nvml import fields
from ..check import CannotTell, Check, Option, Problem, whole_number
from ..findings import FAIL, NONE, REBOOT, WARN
from .nvlink import on_a_switch

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node

MIN_WIDTH: Option[int | None] = Option("min_pcie_width", None, whole_number(most=32))
MIN_GENERATION: Option[int | None] = Option("min_pcie_generation", None, whole_number(most=8))
MAX_REPLAYS = Option("max_pcie_replays", 1000, whole_number())
MAX_ERRORS: Option[int | None] = Option("max_pcie_errors", None, whole_number())

_BUSY_PERCENT = 50
_NARROWEST_SLOT = 8  # Clouds, servers and workstations give a board eight lanes by design, while NVML reports 16.
_CORRECTABLE, _FATAL = 173, 180


def is_busy(gpu: Gpu) -> bool:
    use = gpu.call_or_none("GetUtilizationRates")
    return bool(use and use.gpu >= _BUSY_PERCENT)


def link_width(node: Node, gpu: Gpu) -> Iterator[Problem]:
    width, least, board = _width(gpu), node.options[MIN_WIDTH], node.board(gpu)
    if board:
        node.ledger.note_link(board["uuid"], width)
    widest = (board and board["widest_link"]) or width
    if width >= (gpu.call("GetMaxPcieLinkWidth") if least is None else least):
        return
    # A board that has never been seen at the site's minimum gets no benefit of the doubt.
    if widest >= (least or 0) and _saves_power(gpu):
        raise CannotTell("an idle board may narrow its link to save power")
    if least is not None:
        yield Problem(
            FAIL, REBOOT, f"its PCIe link is x{width}, below min_pcie_width {least}. Reseat it if that lasts."
        )
        return
    others = max(other.call_or_none("GetCurrPcieLinkWidth") or 0 for other in node.like(gpu))
    if width == 1 and max(widest, others) == 1:
        raise CannotTell("it has only ever shown one lane, as a GPU that is built into its processor does")
    advice = "Set min_pcie_width if the slot is that narrow."
    # A baseboard with NVSwitches gives every GPU all its lanes.
    if width < _NARROWEST_SLOT or on_a_switch(node, gpu):
        yield Problem(WARN, REBOOT, f"its PCIe link is x{width} of x{gpu.call('GetMaxPcieLinkWidth')}. {advice}")
    elif width < widest:
        yield Problem(WARN, REBOOT, f"its PCIe link is x{width}, and was x{widest} in this slot.", advisory=True)
    elif width < others:
        text = f"its PCIe link is x{width}, while another GPU of its model has x{others}. {advice}"
        yield Problem(WARN, REBOOT, text, advisory=True)


def _width(gpu: Gpu) -> int:
    width = gpu.call("GetCurrPcieLinkWidth")
    if not width:
        raise CannotTell("the driver reports no link, as in some virtual machines")
    return width


def _saves_power(gpu: Gpu) -> bool:
    now, most = gpu.call_or_none("GetCurrPcieLinkGeneration"), gpu.call_or_none("GetMaxPcieLinkGeneration")
    use = gpu.call_or_none("GetUtilizationRates")
    return bool(now and most and now < most and not (use and use.gpu))


def link_generation(node: Node, gpu: Gpu) -> Iterator[Problem]:
    least = node.options[MIN_GENERATION]
    wanted = gpu.call("GetMaxPcieLinkGeneration") if least is None else least
    if gpu.call("GetCurrPcieLinkGeneration") >= wanted:
        return
    if least is None and gpu.call_or_none("GetCurrPcieLinkWidth") == 1:
        raise CannotTell("it shows one lane, as a GPU that is built into its processor does")
    if not is_busy(gpu):
        raise CannotTell("an idle board slows its link to save power, and this one is not known to be busy")
    # Utilisation looks back up to a second, and a job may have started since the first reading, or ended.
    generation = gpu.call("GetCurrPcieLinkGeneration")
    if generation < wanted:
        severity = WARN if least is None or not gpu.call_or_none("GetComputeRunningProcesses") else FAIL
        yield Problem(severity, REBOOT, f"its PCIe link runs at gen {generation} under load, not at gen {wanted}.")


def total_replays(node: Node, gpu: Gpu) -> Iterator[Problem]:
    count, most = node.once(_replays, gpu), node.options[MAX_REPLAYS]
    if count > most:
        yield Problem(WARN, NONE, f"PCIe replays: {count} (limit {most}). Check its seating and its riser.")


def _replays(gpu: Gpu) -> int:
    return gpu.call("GetPcieReplayCounter")


def replays(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _rising(node, gpu, "PCIe replays", node.once(_replays, gpu), node.options[MAX_ERRORS])


def correctable_errors(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _rising(node, gpu, "correctable PCIe errors", fields.field(gpu, _CORRECTABLE), node.options[MAX_ERRORS])


def fatal_errors(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _rising(node, gpu, "fatal PCIe errors", fields.field(gpu, _FATAL), 0)


def _rising(node: Node, gpu: Gpu, what: str, count: int, most: int | None) -> Iterator[Problem]:
    rise = node.observations.rise(f"{gpu.uuid} {what}", count)
    if rise is None:
        raise CannotTell("errors count by their rise, and this is the first reading")
    if rise.amount and most is None:
        # DCGM allows a lane 0.48 replays a minute at gen 3, and twice that at each later one.
        generation = max(gpu.call("GetMaxPcieLinkGeneration"), 3)
        most = round(0.48 * 2 ** (generation - 3) * 60 * gpu.call("GetMaxPcieLinkWidth"))
    if rise.per_hour > (most or 0):
        yield Problem(WARN, NONE, f"{what}: {rise} (limit {most} an hour). Check its seating and its riser.")


CHECKS = (
    Check("pcie_width", on_gpu=[link_width], options=[MIN_WIDTH], advisory=False),
    Check("pcie_generation", on_gpu=[link_generation], options=[MIN_GENERATION], advisory=False),
    Check("pcie_replays", on_gpu=[total_replays], options=[MAX_REPLAYS], advisory=False),
    Check("pcie_errors", on_gpu=[replays, correctable_errors, fatal_errors], options=[MAX_ERRORS]),
)
