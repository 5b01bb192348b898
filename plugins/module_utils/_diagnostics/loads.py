"""The tests that load one GPU. Each runs in that GPU's process, and leaves its speed for `floors` to judge."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import math
import statistics
import time
from typing import Callable, Iterator, NamedTuple

from .._base.cpu import format_ranges
from .._health.check import Problem
from .._health.findings import FAIL, REBOOT, REPLACE, RESET
from .._nvml.gpu import Gpu
from . import floors
from .answers import MEMORY_PATTERNS, SM_SLOTS, Exercise, exercises, noise
from .cuda import CU_MEMHOSTALLOC_PORTABLE, CUDA_ERROR_OUT_OF_MEMORY, CannotRun, CudaError
from .device import WORD, Buffer, Device
from .results import Outcome, Progress
from .sensors import Sensors

MIB = 1 << 20
COPIES = 8
_CHUNK = 1024 * MIB
_CONTEXT_WORDS = 2048
_LAUNCHES, _LAUNCH_SECONDS = 8, 0.01
_STRESS_LAUNCH_SECONDS = 0.1
_PROGRESS_SECONDS = 10


class Bench(NamedTuple):
    """What a test works with. `share` is a MIG instance's part of the board."""

    device: Device
    gpu: Gpu
    sensors: Sensors
    share: float
    duration: float
    progress: Progress


def copy_size(device: Device, most: int) -> int:
    return min(most, device.memory()[0] // 8)


def _wrong(count: int, where: str, remedy: str = RESET) -> tuple[Problem, ...]:
    return (Problem(FAIL, remedy, f"Wrong words {where}: {count}."),) if count else ()


def context(device: Device) -> Outcome:
    """It also proves the tools of the other tests: the host checks `fill`, and `verify` must find a planted error."""
    pattern = noise(0)
    with device.buffer(_CONTEXT_WORDS * WORD) as buffer:
        device.fill([buffer], pattern)
        wrong = sum(word != pattern.word(at) for at, word in enumerate(device.read(buffer)))
        device.write(buffer.address, (pattern.word(0) ^ 1).to_bytes(WORD, "little"))
        found = device.wrong_words([buffer], pattern)
    if found != 1 and not wrong:
        return Outcome(problems=(Problem(FAIL, RESET, f"A kernel counted {found} errors where 1 was planted."),))
    return Outcome(problems=_wrong(wrong, "from a small kernel"))


def pcie(bench: Bench) -> Outcome:
    device, cuda = bench.device, bench.device.cuda
    down, up, wrong = [], [], 0
    with device.buffer(copy_size(device, 256 * MIB)) as buffer:
        address, size = buffer
        host = cuda.get("cuMemHostAlloc", size, CU_MEMHOSTALLOC_PORTABLE)
        for pattern in map(noise, range(2 * COPIES)):
            device.fill([buffer], pattern)
            down.append(device.seconds(lambda: cuda.call("cuMemcpyDtoHAsync_v2", host, address, size, None)))
            device.clear(buffer)
            up.append(device.seconds(lambda: cuda.call("cuMemcpyHtoDAsync_v2", address, host, size, None)))
            wrong += device.wrong_words([buffer], pattern)
        # An idle link can be narrower and slower.
        width = bench.gpu.call_or_none("GetCurrPcieLinkWidth")
        generation = bench.gpu.call_or_none("GetCurrPcieLinkGeneration")
        clocks = bench.sensors.sample()
        cuda.call("cuMemFreeHost", host)
    to_gpu, to_host = (size / min(seconds) / 1e9 for seconds in (up, down))
    link = f", at gen {generation} x{width}" if width and generation else ""
    return Outcome(
        f"{to_gpu:.1f} GB/s to the GPU and {to_host:.1f} from it{link}.",
        _wrong(wrong, "after copies to the host and back", REBOOT),
        value=min(to_gpu, to_host),
        floor=floors.pcie_lane(bench.gpu.call_or_none("GetMaxPcieLinkGeneration"), clocks),
        pcie_width=width,
    )


@contextlib.contextmanager
def _most_memory(device: Device) -> Iterator[list[Buffer]]:
    free = device.memory()[0]
    # The driver needs a little for itself, and the host a lot where the two share their memory.
    wanted = free // 2 if device.shares_host_memory else free * 97 // 100
    with contextlib.ExitStack() as stack:
        buffers = []
        try:
            for start in range(0, wanted - WORD, _CHUNK):
                buffers.append(stack.enter_context(device.buffer(min(_CHUNK, wanted - start))))
        except CudaError as error:
            if error.code != CUDA_ERROR_OUT_OF_MEMORY or sum(buffer.size for buffer in buffers) < wanted * 3 // 4:
                raise
        yield buffers


def memory(bench: Bench) -> Outcome:
    """All of it is written before any is read, so that no cache answers."""
    device, wrong = bench.device, 0
    with _most_memory(device) as buffers:
        for pattern in MEMORY_PATTERNS:
            bench.sensors.sample()
            device.fill(buffers, pattern)
            wrong += device.wrong_words(buffers, pattern)
    size = sum(buffer.size for buffer in buffers)
    return Outcome(
        f"{len(MEMORY_PATTERNS)} patterns over {size // MIB} MiB.",
        _wrong(wrong, "in its memory"),
        value=100 * size / device.memory()[1],
    )


def memory_bandwidth(bench: Bench) -> Outcome:
    device, pattern = bench.device, noise(0)
    size = copy_size(device, 2048 * MIB)
    with device.buffer(size) as source, device.buffer(size) as target:
        device.fill([source], pattern)
        copy = functools.partial(device.cuda.call, "cuMemcpyDtoDAsync_v2", target.address, *source, None)
        seconds = min(device.seconds(copy) for _ in range(4 * COPIES))
        clocks = bench.sensors.sample()
        wrong = device.wrong_words([target], pattern)
    return Outcome(
        problems=_wrong(wrong, "after copies within its memory"),
        value=2 * source.size / seconds / 1e9,
        floor=floors.memory_bandwidth(bench.gpu.call_or_none("GetMemoryBusWidth"), clocks, bench.share),
    )


class _Arithmetic:
    """One kernel with known answers. Its launches grow until they last long enough, whatever the board's speed."""

    def __init__(self, device: Device, exercise: Exercise) -> None:
        self._device = device
        self._exercise = exercise
        self._table = device.allocate(len(exercise.table))
        self._tally = device.allocate(2 * SM_SLOTS * WORD)
        self._repeats = 1
        device.write(self._table.address, exercise.table)
        device.clear(self._tally)

    def _launch(self) -> None:
        self._device.launch(self._exercise.kernel, self._table.address, self._repeats, self._tally.address)

    def run(self, least_seconds: float) -> float:
        """The speed in GFLOP/s. The host's clock decides the length, since a faulty GPU's may say anything."""
        while True:
            began = time.monotonic()
            seconds = self._device.seconds(self._launch)
            if time.monotonic() - began >= least_seconds:
                return self._repeats * self._exercise.operations * self._device.threads / seconds / 1e9
            self._repeats *= 2

    def problems(self) -> tuple[Problem, ...]:
        tally, kernel = self._device.read(self._tally), self._exercise.kernel
        broken = [sm for sm, count in enumerate(tally[1::2]) if count]
        if broken:
            message = f"Wrong {kernel} results on SM {format_ranges(broken)}: {sum(tally[1::2])}."
            return (Problem(FAIL, REPLACE, message),)
        reached = sum(map(bool, tally[::2]))
        if reached < self._device.sms:
            raise CannotRun(f"The {kernel} kernel reached only {reached} of {self._device.sms} SMs.")
        return ()


def _compute_floor(bench: Bench) -> float | None:
    capability = tuple(bench.gpu.call("GetCudaComputeCapability"))
    return floors.compute(bench.device.sms, capability, bench.sensors.sample())


def compute(bench: Bench) -> Outcome:
    problems: list[Problem] = []
    speeds, least = [], []
    for exercise in exercises():
        kernel = _Arithmetic(bench.device, exercise)
        speeds.append(max(kernel.run(_LAUNCH_SECONDS) for _ in range(_LAUNCHES)))
        least.append(_compute_floor(bench))
        problems += kernel.problems()
    figures = ", ".join(f"{exercise.kernel} {speed:.0f}" for exercise, speed in zip(exercises(), speeds))
    return Outcome(f"{bench.device.sms} SMs, in GFLOP/s: {figures}.", tuple(problems), speeds[0], least[0])


def stress(bench: Bench) -> Outcome:
    """Arithmetic and memory patterns by turns, until the time is over or something fails."""
    device, sensors = bench.device, bench.sensors
    fp32, *others = kernels = [_Arithmetic(device, exercise) for exercise in exercises()]
    speeds: collections.deque[float] = collections.deque(maxlen=100)
    least: collections.deque[float] = collections.deque(maxlen=100)
    began, told = time.monotonic(), -math.inf
    with _most_memory(device) as buffers:
        for pattern in map(noise, itertools.count()):
            device.fill(buffers, pattern)
            for kernel in others:
                kernel.run(_STRESS_LAUNCH_SECONDS)
            speeds.append(fp32.run(_STRESS_LAUNCH_SECONDS))
            least.append(_compute_floor(bench) or 0)
            problems = _wrong(device.wrong_words(buffers, pattern), "in its memory")
            problems += tuple(problem for kernel in kernels for problem in kernel.problems())
            now = time.monotonic()
            if problems or now - began >= bench.duration or any(one.severity == FAIL for one in sensors.problems()):
                break
            if now - told >= _PROGRESS_SECONDS:
                told = now
                bench.progress(f"stress, {now - began:.0f} of {bench.duration:.0f} s. {sensors.peaks}")
    message = f"{now - began:.0f} s. {sensors.peaks}"
    return Outcome(message, problems, statistics.median(speeds), statistics.median(least) or None)


LOADS: dict[str, Callable[[Bench], Outcome]] = {
    load.__name__: load for load in (pcie, memory, memory_bandwidth, compute, stress)
}
