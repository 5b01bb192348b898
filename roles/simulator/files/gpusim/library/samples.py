"""The driver's sample buffers, and PCIe throughput.

The readings power_samples (watts) and utilization_samples are patterns that fill a buffer in place of the steady value;
an empty one leaves it empty. pcie_rx_kb_s and pcie_tx_kb_s are the throughput.
"""

from __future__ import annotations

import time
from ctypes import c_uint, c_ulonglong

from gpusim.abi import Long, Pointer, api, structure
from gpusim.boards import KEPLER
from gpusim.errors import INVALID_ARGUMENT, NOT_FOUND, NOT_SUPPORTED, Status
from gpusim.library.activity import milliwatts, utilization
from gpusim.model import Gpu

_POWER, _GPU_UTILIZATION, _MEMORY_UTILIZATION, _LAST_KIND = 0, 1, 2, 9
_UNSIGNED_INT = 1
# The value is a union of eight bytes, and the driver leaves the rest of it as it was.
_Sample = structure(time=c_ulonglong, value=c_uint, rest=c_uint)


def _buffer(gpu: Gpu, kind: int) -> tuple[list[int], int, int]:
    """The pattern of values, the microseconds between them, and how many the buffer holds."""
    if kind > _LAST_KIND:
        raise Status(INVALID_ARGUMENT)
    if kind == _POWER:
        watts = gpu.reading("power_samples", None)
        return [milliwatts(gpu)] if watts is None else [int(one * 1000) for one in watts], 20_000, 120
    if kind > _MEMORY_UTILIZATION or gpu["mig"]["current"]:
        raise Status(NOT_SUPPORTED)
    percents = gpu.reading("utilization_samples", [utilization(gpu)])
    return percents if kind == _GPU_UTILIZATION else [percent // 2 for percent in percents], 166_667, 100


@api()
def nvmlDeviceGetSamples(gpu: Gpu, kind: int, since: Long, value_type: Pointer, count: Pointer, out: Pointer) -> None:
    pattern, period, size = _buffer(gpu, kind)
    value_type.put(_UNSIGNED_INT)
    if not out.address:
        count.put(size)
        return
    room = count.to(c_uint).value
    if not room:
        raise Status(INVALID_ARGUMENT)
    newest = int(time.time() * 1e6) // period
    ticks = range(max(newest - size, since // period) + 1, newest + 1)[:room]
    if not ticks or not pattern:
        raise Status(NOT_FOUND)
    out.put_list([_Sample(tick * period, pattern[tick % len(pattern)], 0xDEAD) for tick in ticks], count, _Sample)


@api()
def nvmlDeviceGetPcieThroughput(gpu: Gpu, counter: int, out: Pointer) -> None:
    if counter > 1:
        raise Status(INVALID_ARGUMENT)
    if gpu.board.architecture == KEPLER or gpu.reading("integrated", False):
        raise Status(NOT_SUPPORTED)
    direction, per_percent = (("tx", 4_000), ("rx", 25_000))[counter]
    out.put(gpu.reading(f"pcie_{direction}_kb_s", utilization(gpu) * per_percent))
