"""A CUDA context on one GPU or MIG instance, with the kernels loaded. All work goes to its default stream."""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct
from typing import Callable, Iterator, NamedTuple, Sequence

from . import cuda as api
from .answers import Pattern
from .cuda import CannotRun, Cuda
from .ptx import PTX

WORD = 8
THREADS = 128  # MAX_WARPS in kernels.c has room for no more.
_KERNELS = ("fill", "verify", "fp32", "fp64", "tensor")


class Buffer(NamedTuple):
    address: int
    size: int


def start(cuda: Cuda, uuids: Sequence[str]) -> list[int]:
    """Starts CUDA with only these devices, and gives their handles. It works once in a process."""
    for name in [name for name in os.environ if name.startswith("CUDA_")]:
        del os.environ[name]
    # An empty folder name bypasses MPS. The compiler's cache would be files left in root's home.
    os.environ.update(CUDA_VISIBLE_DEVICES=",".join(uuids), CUDA_MPS_PIPE_DIRECTORY="", CUDA_CACHE_DISABLE="1")
    cuda.call("cuInit", 0)
    handles = {}
    for ordinal in range(cuda.get("cuDeviceGetCount")):
        handle, uuid = cuda.get("cuDeviceGet", ordinal), api.Uuid()
        cuda.call("cuDeviceGetUuid_v2", uuid, handle)
        handles[bytes(uuid).hex()] = handle
    wanted = {uuid: handles.get(uuid.partition("-")[2].replace("-", "").lower()) for uuid in uuids}
    found = [handle for handle in wanted.values() if handle is not None]
    if len(found) < len(uuids):
        raise CannotRun(f"CUDA does not list {', '.join(uuid for uuid in uuids if wanted[uuid] is None)}.")
    return found


class Device:
    def __init__(self, cuda: Cuda, handle: int) -> None:
        self.cuda = cuda
        self.handle = handle
        self.sms = self._attribute(api.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        self.shares_host_memory = bool(self._attribute(api.CU_DEVICE_ATTRIBUTE_INTEGRATED))
        # As many as the SMs hold together, so that none stays without work.
        self.threads = self.sms * self._attribute(api.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)
        self.context = cuda.get("cuDevicePrimaryCtxRetain", handle)
        self.activate()
        module = cuda.get("cuModuleLoadData", PTX)
        self._kernels = {name: cuda.get("cuModuleGetFunction", module, name.encode()) for name in _KERNELS}
        self._began, self._ended = (cuda.get("cuEventCreate", api.CU_EVENT_BLOCKING_SYNC) for _ in range(2))
        self._counter = self.allocate(WORD)

    def _attribute(self, number: int) -> int:
        return self.cuda.get("cuDeviceGetAttribute", number, self.handle)

    def activate(self) -> None:
        """Later calls mean this device. Only a process with several needs to say so."""
        self.cuda.call("cuCtxSetCurrent", self.context)

    def memory(self) -> tuple[int, int]:
        """The free bytes, and all bytes."""
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.cuda.call("cuMemGetInfo_v2", free, total)
        return free.value, total.value

    def allocate(self, size: int) -> Buffer:
        size -= size % WORD
        return Buffer(self.cuda.get("cuMemAlloc_v2", size), size)

    @contextlib.contextmanager
    def buffer(self, size: int) -> Iterator[Buffer]:
        buffer = self.allocate(size)
        yield buffer
        # Not after an error: the process then ends, and a second error would hide the first.
        self.cuda.call("cuMemFree_v2", buffer.address)

    def clear(self, buffer: Buffer) -> None:
        self.cuda.call("cuMemsetD8_v2", buffer.address, 0, buffer.size)

    def write(self, address: int, data: bytes) -> None:
        self.cuda.call("cuMemcpyHtoDAsync_v2", address, data, len(data), None)
        self.wait()

    def read(self, buffer: Buffer) -> tuple[int, ...]:
        """The buffer's words."""
        data = ctypes.create_string_buffer(buffer.size)
        self.cuda.call("cuMemcpyDtoHAsync_v2", data, buffer.address, buffer.size, None)
        self.wait()
        return struct.unpack(f"{buffer.size // WORD}Q", data.raw)

    def launch(self, kernel: str, *words: int) -> None:
        values = [ctypes.c_ulonglong(word) for word in words]
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        grid = (self.threads // THREADS, 1, 1, THREADS, 1, 1)
        self.cuda.call("cuLaunchKernel", self._kernels[kernel], *grid, 0, None, parameters, None)

    def wait(self) -> None:
        self.cuda.call("cuEventRecord", self._ended, None)
        self.cuda.call("cuEventSynchronize", self._ended)

    def seconds(self, work: Callable[[], None]) -> float:
        """How long the GPU takes for the work, by its own clock."""
        self.cuda.call("cuEventRecord", self._began, None)
        work()
        self.wait()
        milliseconds = self.cuda.get("cuEventElapsedTime", self._began, self._ended)
        if milliseconds <= 0:
            raise CannotRun("The GPU's timer did not move.")
        return milliseconds / 1000

    def fill(self, buffers: Sequence[Buffer], pattern: Pattern) -> None:
        self._over_words("fill", buffers, *pattern)

    def wrong_words(self, buffers: Sequence[Buffer], pattern: Pattern) -> int:
        self.clear(self._counter)
        self._over_words("verify", buffers, *pattern, self._counter.address)
        return self.read(self._counter)[0]

    def _over_words(self, kernel: str, buffers: Sequence[Buffer], *rest: int) -> None:
        first = 0
        for buffer in buffers:
            self.launch(kernel, buffer.address, buffer.size // WORD, first, *rest)
            first += buffer.size // WORD
