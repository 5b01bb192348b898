"""Memory errors and their repair. All is well until a reading says otherwise.

Readings that a reset or a reboot clears: volatile_ecc_corrected, volatile_ecc_uncorrected, volatile_retirement_pending,
volatile_remap_pending, volatile_repair_pending (a memory channel) and volatile_cluster_repair_pending.

Readings that stay: aggregate_ecc_corrected, aggregate_ecc_uncorrected, sram_threshold_exceeded, unrepairable_memory,
retired_pages_corrected, retired_pages_uncorrected, remapped_rows_corrected, remapped_rows_uncorrected and remap_failed.
remap_histogram counts the banks that have all, many, some, few and none of their spare rows. Remapped rows are hidden
while MIG instances exist, unless remap_with_mig is true. The histogram is not.
"""

from __future__ import annotations

from ctypes import c_uint, c_ulonglong

from gpusim.abi import Pointer, api, one_of, structure
from gpusim.boards import HOPPER
from gpusim.errors import NOT_SUPPORTED, Status
from gpusim.model import Gpu

_KINDS = ("corrected", "uncorrected")
_REMAPPING = ("remapped_rows_corrected", "remapped_rows_uncorrected", "volatile_remap_pending", "remap_failed")
_Repair = structure(version=c_uint, channel=c_uint, cluster=c_uint)
_Sram = structure(version=c_uint, counts=c_ulonglong * 11, exceeded=c_uint)
_Unrepairable = structure(version=c_uint, flag=c_uint)


@api()
def nvmlDeviceGetTotalEccErrors(gpu: Gpu, kind: int, counter: int, out: Pointer) -> None:
    if not gpu["ecc"]["current"]:
        raise Status(NOT_SUPPORTED)
    out.put(gpu.reading(f"{one_of(counter, ('volatile', 'aggregate'))}_ecc_{one_of(kind, _KINDS)}", 0), c_ulonglong)


@api(since=535, root=True)
def nvmlDeviceGetSramEccErrorStatus(gpu: Gpu, out: Pointer) -> None:
    gpu.need("row_remap")
    out.fill(_Sram, exceeded=gpu.reading("sram_threshold_exceeded", False))


@api()
def nvmlDeviceGetRetiredPages(gpu: Gpu, cause: int, count: Pointer, out: Pointer) -> None:
    gpu.need("page_retirement")
    pages = gpu.reading(f"retired_pages_{one_of(cause, _KINDS)}", 0)
    out.put_list([(cause << 20) + 0x1000 + page for page in range(pages)], count, c_ulonglong)


@api()
def nvmlDeviceGetRetiredPagesPendingStatus(gpu: Gpu, out: Pointer) -> None:
    gpu.need("page_retirement")
    out.put(gpu.reading("volatile_retirement_pending", False))


def remapped_rows(gpu: Gpu) -> list[int]:
    """Rows with corrected errors, rows with uncorrected ones, whether a remap is pending, and whether one failed."""
    gpu.need("row_remap")
    if gpu["mig"]["instances"] and not gpu.reading("remap_with_mig", False):
        raise Status(NOT_SUPPORTED)
    return [gpu.reading(name, 0) for name in _REMAPPING]


@api()
def nvmlDeviceGetRemappedRows(
    gpu: Gpu, corrected: Pointer, uncorrected: Pointer, pending: Pointer, failed: Pointer
) -> None:
    for out, value in zip((corrected, uncorrected, pending, failed), remapped_rows(gpu)):
        out.put(value)


@api()
def nvmlDeviceGetRowRemapperHistogram(gpu: Gpu, out: Pointer) -> None:
    gpu.need("row_remap")
    out.to(c_uint * 5)[:] = gpu.reading("remap_histogram", [gpu.board.remap_banks, 0, 0, 0, 0])


@api(since=580)
def nvmlDeviceGetRepairStatus(gpu: Gpu, out: Pointer) -> None:
    gpu.need("row_remap")
    channel, cluster = (gpu.reading(name, False) for name in ("repair_pending", "cluster_repair_pending"))
    out.fill(_Repair, channel=channel, cluster=cluster)


@api(since=580)
def nvmlDeviceGetUnrepairableMemoryFlag_v1(gpu: Gpu, out: Pointer) -> None:
    if gpu.board.architecture < HOPPER:
        raise Status(NOT_SUPPORTED)
    out.fill(out.layout({1: _Unrepairable}), flag=gpu.reading("unrepairable_memory", False))
