"""The test `peer`: copies between each two GPUs that can reach each other's memory, one pair at a time."""

from __future__ import annotations

import collections
import functools
import itertools
from typing import Callable, Dict, Iterable, NamedTuple, Tuple

from .._health.check import Problem
from .._health.findings import FAIL, RESET
from .._nvml.gpu import Gpu
from .._topology.discover import discover_topology
from . import floors
from .answers import noise
from .cuda import Cuda
from .device import Buffer, Device
from .loads import COPIES, MIB, copy_size
from .results import Outcome, not_run
from .sensors import Sensors

Pair = Tuple[int, int]  # The indices of the sender and the receiver.
Copies = Dict[Pair, Outcome]


class Began(NamedTuple):
    """A report of the GPUs that the worker turns to, and that are to blame if it stops."""

    indices: tuple[int, ...]


class Copied(NamedTuple):
    pair: Pair
    outcome: Outcome


class _End:
    def __init__(self, cuda: Cuda, gpu: Gpu, handle: int) -> None:
        self.gpu = gpu
        self.device = Device(cuda, handle)
        self.buffer = self.device.allocate(copy_size(self.device, 512 * MIB))


def copy_between_all(cuda: Cuda, handles: dict[Gpu, int], report: Callable[[Began | Copied], None]) -> None:
    pairs = [
        (a, b)
        for a, b in itertools.permutations(handles, 2)
        if cuda.get("cuDeviceCanAccessPeer", handles[a], handles[b])
    ]
    ends = {}
    for gpu in dict.fromkeys(gpu for pair in pairs for gpu in pair):
        report(Began((gpu.index,)))
        ends[gpu] = _End(cuda, gpu, handles[gpu])
    nvlinks = _nvlinks(list(ends))
    for number, (a, b) in enumerate(pairs):
        report(Began((a.index, b.index)))
        report(Copied((a.index, b.index), _copy(ends[a], ends[b], nvlinks.get((a, b), 0), number)))


def _nvlinks(gpus: list[Gpu]) -> dict[tuple[Gpu, Gpu], int]:
    topology = discover_topology(gpus[0].nvml, gpus) if gpus else None
    cells = itertools.chain.from_iterable(topology["links"] if topology else ())
    return {pair: int(cell[2:]) for pair, cell in zip(itertools.product(gpus, gpus), cells) if cell.startswith("NV")}


def _copy(sender: _End, receiver: _End, nvlinks: int, number: int) -> Outcome:
    size, pattern = min(sender.buffer.size, receiver.buffer.size), noise(number)
    source, target = Buffer(sender.buffer.address, size), Buffer(receiver.buffer.address, size)
    device, cuda = sender.device, sender.device.cuda
    device.activate()
    cuda.call("cuCtxEnablePeerAccess", receiver.device.context, 0)
    device.fill([source], pattern)
    ends = (target.address, receiver.device.context, source.address, device.context)
    seconds = min(
        device.seconds(functools.partial(cuda.call, "cuMemcpyPeerAsync", *ends, size, None)) for _ in range(COPIES)
    )
    clocks = min((Sensors(end.gpu).sample() for end in (sender, receiver)), key=lambda one: one.sm or 0)
    receiver.device.activate()
    wrong = receiver.device.wrong_words([target], pattern)
    route = f"from GPU {sender.gpu.index} to GPU {receiver.gpu.index}"
    return Outcome(
        f"The slowest copy went {route}, over {f'{nvlinks} NVLinks' if nvlinks else 'PCIe'}.",
        (Problem(FAIL, RESET, f"Wrong words after a copy {route}: {wrong}."),) if wrong else (),
        value=size / seconds / 1e9,
        floor=floors.peer(nvlinks, tuple(sender.gpu.call("GetCudaComputeCapability")), clocks),
    )


def suspects(bad: Iterable[Pair]) -> set[int]:
    """The GPUs that explain the bad pairs. One sick GPU spoils a pair with each other one, and those are not blamed."""
    left, found = {frozenset(pair) for pair in bad}, set()
    while left:
        counts = collections.Counter(index for pair in left for index in pair)
        found |= {index for index, count in counts.items() if count == max(counts.values())}
        left = {pair for pair in left if found.isdisjoint(pair)}
    return found


def by_gpu(copies: Copies) -> dict[int, Outcome]:
    """From judged copies: for each GPU its worst one, leaving out those that another GPU is to blame for."""
    blamed = suspects(pair for pair, outcome in copies.items() if outcome.problems)
    outcomes = {}
    for index in {index for pair in copies for index in pair}:
        own = [
            outcome for pair, outcome in copies.items() if index in pair and (index in blamed or not outcome.problems)
        ]
        unclear = not_run("Its only peers are at fault.")
        outcomes[index] = min(own, key=_badness, default=unclear)
    return outcomes


def _badness(outcome: Outcome) -> tuple[bool, bool, float]:
    return outcome.status != FAIL, not outcome.problems, outcome.value or 0
