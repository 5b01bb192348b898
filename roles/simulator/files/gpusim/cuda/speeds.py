"""How fast a simulated GPU is. Events report the time that the real board would take, so figures are repeatable.

The readings `pcie_speed`, `memory_speed`, `peer_speed` and `compute_speed` multiply a speed: 0.92 is 8% slower.
"""

from __future__ import annotations

from ctypes import addressof, c_uint

from gpusim.abi import Pointer
from gpusim.boards import BLACKWELL
from gpusim.errors import Status
from gpusim.library import clocks, pcie, topology
from gpusim.library.memory_bus import bus_width
from gpusim.model import Gpu

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

_EFFICIENCY = 0.87
_SM_CLOCK, _MEMORY_CLOCK = 1, 2
_BYTES_PER_LANE = {1: 0.25e9, 2: 0.5e9, 3: 0.985e9, 4: 1.969e9, 5: 3.938e9, 6: 7.563e9}
# By compute capability: the SMs of the usual board, and the single-precision lanes of each.
_CHIPS = {(3, 7): (13, 192), (7, 0): (80, 64), (7, 5): (40, 64), (8, 0): (108, 64), (8, 6): (82, 128)}
_CHIPS.update({(8, 9): (142, 128), (9, 0): (132, 128)})
_OTHER_CHIP = (148, 128)


def _ask(call: Callable[..., None], gpu: Gpu, *args: int) -> int:
    """What NVML says, so that the two libraries agree."""
    answer = c_uint()
    call(gpu, *args, Pointer(addressof(answer)))
    return answer.value


def _factor(gpu: Gpu, what: str) -> float:
    """The faults are slow_pcie and slow_compute."""
    return _EFFICIENCY * gpu.reading(f"{what}_speed", 1) * (0.5 if gpu.node.fault(f"slow_{what}", gpu) else 1)


def multiprocessors(gpu: Gpu) -> int:
    return _CHIPS.get(gpu.board.capability, _OTHER_CHIP)[0]


def multiply_adds(gpu: Gpu, sms: int) -> float:
    lanes = _CHIPS.get(gpu.board.capability, _OTHER_CHIP)[1]
    return sms * lanes * _ask(clocks.nvmlDeviceGetClockInfo, gpu, _SM_CLOCK) * 1e6 * _factor(gpu, "compute")


def memory_bytes(gpu: Gpu) -> float:
    hertz = _ask(clocks.nvmlDeviceGetClockInfo, gpu, _MEMORY_CLOCK) * 1e6
    return 2 * hertz * bus_width(gpu) / 8 * _factor(gpu, "memory")


def pcie_bytes(gpu: Gpu) -> float:
    lane = _BYTES_PER_LANE[_ask(pcie.nvmlDeviceGetCurrPcieLinkGeneration, gpu) or 3]
    return lane * (_ask(pcie.nvmlDeviceGetCurrPcieLinkWidth, gpu) or 16) * _factor(gpu, "pcie")


def _nvlinks(gpu: Gpu, other: Gpu) -> int:
    try:
        ends = [topology.far_end(gpu, link) for link in range(topology.link_count(gpu))]
    except Status:
        return 0
    return ends.count(other.index) + ends.count("switch")


def are_peers(a: Gpu, b: Gpu) -> bool:
    """As on real boards, unlike models, MIG and a GeForce without a bridge have no peer access."""
    if a.index == b.index or a.board.name != b.board.name or a["mig"]["current"] or b["mig"]["current"]:
        return False
    return "GeForce" not in a.board.name


def peer_bytes(a: Gpu, b: Gpu) -> float:
    links = min(_nvlinks(a, b), _nvlinks(b, a))
    if not links:
        return min(pcie_bytes(a), pcie_bytes(b))
    return links * (50e9 if a.board.architecture >= BLACKWELL else 25e9) * min(_factor(a, "peer"), _factor(b, "peer"))
