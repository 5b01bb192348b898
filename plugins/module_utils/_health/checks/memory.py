"""Checks of a GPU's memory. Aggregate ECC counts are never read: they stay on a board long after its repair."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..._base.errors import Unsupported
from ..._nvml import fields
from ..check import CannotTell, Check, Option, Problem, whole_number
from ..findings import FAIL, NONE, REBOOT, REPLACE, RESET, WARN
from .thermal import degrees_limit

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node

MAX_DOUBLE_BIT = Option("max_double_bit_errors", 0, whole_number())
MAX_SINGLE_BIT = Option("max_single_bit_errors", 1000, whole_number())
MAX_RETIRED_PAGES = Option("max_retired_pages", 59, whole_number())
MAX_TEMPERATURE: Option[int | None] = Option("max_memory_temperature", None, whole_number(most=150))

_CORRECTED, _UNCORRECTED = 0, 1
_VOLATILE = 0
_RETIREMENT_CAUSES = (0, 1)
_REMAPPING_FIELDS = (143, 144, 145)
_TEMPERATURE_FIELD, _MEMORY_MAXIMUM = 82, 2
_USUAL_MAXIMUM = 95  # An A100's. From Hopper on, a board gives its limit only as a margin.


def double_bit_errors(node: Node, gpu: Gpu) -> Iterator[Problem]:
    count, most = _volatile_errors(gpu, _UNCORRECTED), node.options[MAX_DOUBLE_BIT]
    if count > most:
        yield Problem(FAIL, RESET, f"double-bit ECC errors since the last reset: {count} (limit {most}).")


def single_bit_errors(node: Node, gpu: Gpu) -> Iterator[Problem]:
    count, most = _volatile_errors(gpu, _CORRECTED), node.options[MAX_SINGLE_BIT]
    if count > most:
        yield Problem(WARN, NONE, f"corrected single-bit ECC errors since the last reset: {count} (limit {most}).")


def _volatile_errors(gpu: Gpu, kind: int) -> int:
    try:
        return gpu.call("GetTotalEccErrors", kind, _VOLATILE)
    except Unsupported:
        modes = gpu.call_or_none("GetEccMode")
        if modes and not modes[0]:
            raise CannotTell("ECC is off") from None
        raise


def sram_errors(node: Node, gpu: Gpu) -> Iterator[Problem]:
    if gpu.call_into("GetSramEccErrorStatus", "c_nvmlEccSramErrorStatus_v1_t").bThresholdExceeded:
        yield Problem(FAIL, REPLACE, "its uncorrectable SRAM errors have passed the driver's threshold.")


def retired_pages(node: Node, gpu: Gpu) -> Iterator[Problem]:
    count = sum(len(gpu.call("GetRetiredPages", cause)) for cause in _RETIREMENT_CAUSES)
    if count > node.options[MAX_RETIRED_PAGES]:
        yield Problem(FAIL, REPLACE, f"retired memory pages: {count} (limit {node.options[MAX_RETIRED_PAGES]}).")


def pending_retirement(node: Node, gpu: Gpu) -> Iterator[Problem]:
    if gpu.call("GetRetiredPagesPendingStatus"):
        yield Problem(FAIL, REBOOT, "a bad memory page stays in use until a reboot retires it.")


def remapped_rows(node: Node, gpu: Gpu) -> Iterator[Problem]:
    uncorrectable, pending, failed = _remapping(gpu)
    if failed:
        yield Problem(FAIL, REPLACE, "a bad memory row could not be remapped.")
    elif pending:
        # A row whose errors were all corrected has harmed no job, so its reset can wait.
        yield Problem(FAIL if uncorrectable else WARN, RESET, "a bad memory row stays in use until a reset remaps it.")


def _remapping(gpu: Gpu) -> list[int]:
    try:
        return gpu.call("GetRemappedRows")[1:]
    except Unsupported:
        pass
    try:
        return [fields.field(gpu, number) for number in _REMAPPING_FIELDS]
    except Unsupported:
        if gpu.mig_enabled():
            raise CannotTell("the driver hides it while MIG instances exist") from None
        raise


def pending_repairs(node: Node, gpu: Gpu) -> Iterator[Problem]:
    if any(gpu.call("GetRepairStatus")):
        yield Problem(FAIL, REBOOT, "the repair of a memory channel or a processing cluster is pending.")


def spare_rows(node: Node, gpu: Gpu) -> Iterator[Problem]:
    banks = gpu.call("GetRowRemapperHistogram")
    if banks.none or banks.low:
        count, left = (banks.none, "no spare row") if banks.none else (banks.low, "one spare row")
        yield Problem(WARN, NONE, f"memory banks with {left} left: {count}. A bad row that finds none ends the board.")


def unrepairable_memory(node: Node, gpu: Gpu) -> Iterator[Problem]:
    if gpu.call("GetUnrepairableMemoryFlag_v1"):
        yield Problem(FAIL, REPLACE, "the driver says that its memory cannot be repaired.")


def memory_temperature(node: Node, gpu: Gpu) -> Iterator[Problem]:
    degrees = fields.field(gpu, _TEMPERATURE_FIELD)
    most = node.options[MAX_TEMPERATURE] or degrees_limit(gpu, _MEMORY_MAXIMUM) or _USUAL_MAXIMUM
    if degrees > most:
        yield Problem(WARN, NONE, f"its memory is at {degrees} C (limit {most}). Check the cooling.")


CHECKS = (
    Check("ecc_double_bit", on_gpu=[double_bit_errors], options=[MAX_DOUBLE_BIT], in_ledger=True, advisory=False),
    Check("ecc_single_bit", on_gpu=[single_bit_errors], options=[MAX_SINGLE_BIT], advisory=False),
    Check("ecc_sram", on_gpu=[sram_errors], in_ledger=True, advisory=False),
    Check("retired_pages", on_gpu=[retired_pages, pending_retirement], options=[MAX_RETIRED_PAGES], in_ledger=True),
    Check("row_remapping", on_gpu=[remapped_rows, pending_repairs], in_ledger=True, advisory=False),
    Check(
        "memory_health",
        on_gpu=[spare_rows, unrepairable_memory, memory_temperature],
        options=[MAX_TEMPERATURE],
        in_ledger=True,
    ),
)
