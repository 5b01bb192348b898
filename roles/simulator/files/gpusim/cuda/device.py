"""A GPU or a MIG instance as one process sees it: its memory, its clock and what it has loaded."""

from __future__ import annotations

import ctypes
import mmap

from gpusim.cuda import speeds, status
from gpusim.errors import Status
from gpusim.model import Gpu, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MEMORY = 4 << 20
_ALIGNMENT = 256
_BAD_CELL, _BAD_BIT = MEMORY * 4 // 5, 0x10  # So far up that a test of a part of the memory misses it.


class Device:
    def __init__(self, gpu: Gpu, instance: dict[str, Any] | None = None, part: dict[str, Any] | None = None) -> None:
        self.index = gpu.index
        self.uuid: str = (part or gpu)["uuid"]
        self.instance = instance and instance["id"]
        self.sms = speeds.multiprocessors(gpu)
        self.memory_share = 1.0
        if instance and part:
            self.sms = instance["multiprocessors"] * part["slices"] // instance["slices"]
            self.memory_share = instance["size"] / 8
        self.has_context = False
        self.peers: set[Device] = set()
        self.seconds = 0.0
        self._memory = (ctypes.c_ubyte * MEMORY).from_buffer(mmap.mmap(-1, MEMORY, mmap.MAP_PRIVATE))
        self._base = ctypes.addressof(self._memory)
        self._blocks: dict[int, int] = {}

    @property
    def free(self) -> int:
        return MEMORY - sum(self._blocks.values())

    def allocate(self, size: int) -> int:
        address = self._base
        for start, taken in sorted(self._blocks.items()):
            if address + size <= start:
                break
            address = start + -(-taken // _ALIGNMENT) * _ALIGNMENT
        if address + size > self._base + MEMORY:
            raise Status(status.OUT_OF_MEMORY)
        self._blocks[address] = size
        ctypes.memset(address, 0xCD, size)  # Nothing promises that new memory is zero.
        return address

    def release(self, address: int) -> None:
        if self._blocks.pop(address, None) is None:
            raise Status(status.INVALID_VALUE)

    def owned(self, address: int, size: int) -> int:
        if not any(start <= address and address + size <= start + taken for start, taken in self._blocks.items()):
            raise Status(status.INVALID_VALUE)
        return address

    def decay(self, gpu: Gpu) -> None:
        """With `bad_memory`, one bit does not keep the zero that was written to it."""
        if gpu.node.fault("bad_memory", gpu):
            self._memory[_BAD_CELL] |= _BAD_BIT


def visible_devices(node: Node, wanted: str | None) -> list[Device]:
    """As CUDA_VISIBLE_DEVICES selects them. The list ends at the first unknown name, and one MIG instance is alone."""
    # CUDA puts the fastest board first, so its numbers are not NVML's.
    gpus = sorted(node.gpus, key=lambda gpu: -gpu.board.architecture)
    gpus = [gpu for gpu in gpus if not (node.fault("lost", gpu) or node.fault("dropped", gpu))]
    found: dict[str, tuple[Any, ...]] = {}
    for gpu in gpus:
        parts = [(gpu, one, part) for one in gpu["mig"]["instances"] for part in one["compute"]]
        found.update({part[2]["uuid"]: part for part in parts})
        if parts or not gpu["mig"]["current"]:
            found[gpu["uuid"]] = parts[0] if parts else (gpu,)
    numbered = {str(number): gpu["uuid"] for number, gpu in enumerate(gpus)}
    chosen = []
    for name in list(numbered) if wanted is None else wanted.split(","):
        if numbered.get(name, name) not in found:
            break
        chosen.append(found[numbered.get(name, name)])
    return [Device(*one) for one in [one for one in chosen if len(one) > 1][:1] or chosen]
