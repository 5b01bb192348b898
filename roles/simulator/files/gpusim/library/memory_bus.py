"""The width of the memory bus."""

from __future__ import annotations

from gpusim.abi import Pointer, api
from gpusim.model import Gpu

# By compute capability, for the usual board.
_BITS = {(7, 0): 4096, (7, 5): 256, (8, 0): 5120, (9, 0): 5120, (10, 0): 7680}


def bus_width(gpu: Gpu) -> int:
    return _BITS.get(gpu.board.capability, 384)


@api(since=510)
def nvmlDeviceGetMemoryBusWidth(gpu: Gpu, out: Pointer) -> None:
    out.put(bus_width(gpu))
