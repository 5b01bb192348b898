"""Error counters, the PCIe link, and throttling. All is well until a reading says otherwise.

Readings that a reset or a reboot clears: volatile_ecc_corrected, volatile_ecc_uncorrected, volatile_pcie_replays,
volatile_retirement_pending, volatile_remap_pending, volatile_repair_pending, volatile_recovery_action,
volatile_power_violation_ns and volatile_thermal_violation_ns.

Readings that stay: aggregate_ecc_corrected, aggregate_ecc_uncorrected, sram_threshold_exceeded,
retired_pages_corrected, retired_pages_uncorrected, remapped_rows_corrected, remapped_rows_uncorrected, remap_failed,
pcie_width, pcie_generation, pcie_slot_generation, clock_event_reasons and missing_fields (a list of ids).
"""

from __future__ import annotations

import time
from ctypes import c_int, c_longlong, c_uint, c_ulonglong

from gpusim.abi import Pointer, api, structure
from gpusim.boards import ADA, AMPERE, KEPLER, TURING, VOLTA
from gpusim.errors import INVALID_ARGUMENT, NOT_SUPPORTED, Status
from gpusim.library.activity import temperature, utilization
from gpusim.library.topology import link_count
from gpusim.model import Gpu

_KINDS = ("corrected", "uncorrected")
_IDLE = 0x1
# Shutdown, slowdown, the memory's maximum and the highest operating temperature. Later boards have them as margins.
_DEGREES = {KEPLER: (93, 88, 85, 85), VOLTA: (90, 87, 85, 83), TURING: (96, 93, 85, 85), AMPERE: (92, 89, 95, 85)}
_MARGINS = (-8, -2, 0, 0)
_NO_MARGIN_AT = 87
_Field = structure(
    id=c_uint, scope=c_uint, time=c_longlong, latency=c_longlong, kind=c_uint, status=c_uint, value=c_ulonglong
)
_Margin = structure(version=c_uint, margin=c_int)
_Repair = structure(version=c_uint, channel=c_uint, cluster=c_uint)
_Sram = structure(version=c_uint, counts=c_ulonglong * 11, exceeded=c_uint)
_Violation = structure(reference=c_ulonglong, nanoseconds=c_ulonglong)


def _one_of(number: int, names: tuple[str, ...]) -> str:
    if number >= len(names):
        raise Status(INVALID_ARGUMENT)
    return names[number]


@api()
def nvmlDeviceGetTotalEccErrors(gpu: Gpu, kind: int, counter: int, out: Pointer) -> None:
    if not gpu["ecc"]["current"]:
        raise Status(NOT_SUPPORTED)
    out.put(gpu.reading(f"{_one_of(counter, ('volatile', 'aggregate'))}_ecc_{_one_of(kind, _KINDS)}", 0), c_ulonglong)


@api(since=535, root=True)
def nvmlDeviceGetSramEccErrorStatus(gpu: Gpu, out: Pointer) -> None:
    gpu.need("row_remap")
    out.fill(_Sram, exceeded=gpu.reading("sram_threshold_exceeded", False))


@api()
def nvmlDeviceGetRetiredPages(gpu: Gpu, cause: int, count: Pointer, out: Pointer) -> None:
    gpu.need("page_retirement")
    pages = gpu.reading(f"retired_pages_{_one_of(cause, _KINDS)}", 0)
    out.put_list([(cause << 20) + 0x1000 + page for page in range(pages)], count, c_ulonglong)


@api()
def nvmlDeviceGetRetiredPagesPendingStatus(gpu: Gpu, out: Pointer) -> None:
    gpu.need("page_retirement")
    out.put(gpu.reading("volatile_retirement_pending", False))


@api()
def nvmlDeviceGetRemappedRows(
    gpu: Gpu, corrected: Pointer, uncorrected: Pointer, pending: Pointer, failed: Pointer
) -> None:
    gpu.need("row_remap")
    if gpu["mig"]["instances"]:
        raise Status(NOT_SUPPORTED)
    corrected.put(gpu.reading("remapped_rows_corrected", 0))
    uncorrected.put(gpu.reading("remapped_rows_uncorrected", 0))
    pending.put(gpu.reading("volatile_remap_pending", False))
    failed.put(gpu.reading("remap_failed", False))


@api(since=580)
def nvmlDeviceGetRepairStatus(gpu: Gpu, out: Pointer) -> None:
    gpu.need("row_remap")
    out.fill(_Repair, channel=gpu.reading("volatile_repair_pending", False), cluster=0)


def _top_generation(gpu: Gpu) -> int:
    return min(gpu.board.pcie_generation, gpu.reading("pcie_slot_generation", gpu.board.pcie_generation))


@api()
def nvmlDeviceGetMaxPcieLinkGeneration(gpu: Gpu, out: Pointer) -> None:
    out.put(_top_generation(gpu))


@api()
def nvmlDeviceGetCurrPcieLinkGeneration(gpu: Gpu, out: Pointer) -> None:
    saves_power = "nvlink" not in gpu.board.features and not utilization(gpu)
    out.put(gpu.reading("pcie_generation", 1 if saves_power else _top_generation(gpu)))


@api()
def nvmlDeviceGetMaxPcieLinkWidth(gpu: Gpu, out: Pointer) -> None:
    out.put(16)


@api()
def nvmlDeviceGetCurrPcieLinkWidth(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.reading("pcie_width", 8 if gpu["board"] == "t4" else 16))


@api()
def nvmlDeviceGetPcieReplayCounter(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.reading("volatile_pcie_replays", 0))


@api()
def nvmlDeviceGetTemperatureThreshold(gpu: Gpu, kind: int, out: Pointer) -> None:
    limits = _DEGREES.get(gpu.board.architecture, _MARGINS)
    if kind >= len(limits):
        raise Status(NOT_SUPPORTED)
    out.put(limits[kind], c_int)


@api(since=570)
def nvmlDeviceGetMarginTemperature(gpu: Gpu, out: Pointer) -> None:
    if gpu.board.architecture < ADA:
        raise Status(NOT_SUPPORTED)
    out.fill(_Margin, margin=_NO_MARGIN_AT - temperature(gpu))


@api()
def nvmlDeviceGetCurrentClocksThrottleReasons(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.reading("clock_event_reasons", 0 if utilization(gpu) else _IDLE), c_ulonglong)


@api(since=535)
def nvmlDeviceGetCurrentClocksEventReasons(gpu: Gpu, out: Pointer) -> None:
    nvmlDeviceGetCurrentClocksThrottleReasons(gpu, out)


def _violation(gpu: Gpu, policy: int) -> int:
    return gpu.reading(f"volatile_{_one_of(policy, ('power', 'thermal'))}_violation_ns", 0)


@api()
def nvmlDeviceGetViolationStatus(gpu: Gpu, policy: int, out: Pointer) -> None:
    out.fill(_Violation, reference=time.time_ns() // 1000, nanoseconds=_violation(gpu, policy))


def _field(gpu: Gpu, number: int) -> tuple[int, int]:
    """The type of the value, 1 for 32 bits and 3 for 64, and the value."""
    if number in gpu.reading("missing_fields", ()):
        raise Status(NOT_SUPPORTED)
    if number in (74, 75):
        return 3, _violation(gpu, number - 74)
    if number == 91:
        return 1, link_count(gpu)
    if number == 230 and gpu.node.branch >= 570:
        return 1, gpu.reading("volatile_recovery_action", 0)
    if number in (269, 270, 271) and gpu.node.branch >= 580:
        return 3, _violation(gpu, 1) if number == 269 else 0
    raise Status(NOT_SUPPORTED)


@api()
def nvmlDeviceGetFieldValues(gpu: Gpu, count: int, out: Pointer) -> None:
    for field in out.to(_Field * count):
        field.time, field.status = time.time_ns() // 1000, 0
        try:
            field.kind, field.value = _field(gpu, field.id)
        except Status as status:
            field.status = status.code
