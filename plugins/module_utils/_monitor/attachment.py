"""One NVML session's worth of samples and events, for the recorder and for `gpufleet watch`."""

from __future__ import annotations

import time
from typing import Callable, Iterator

from .._nvml.gpu import Gpu, discover
from .._nvml.session import Nvml
from .listener import Listener, address
from .records import IDENTITY, Record, record
from .sampler import Sampler

SLICE = 0.25


class Attachment:
    """`choose` picks the GPUs to follow. Used as a context manager, inside the worker."""

    def __init__(self, nvml: Nvml, choose: Callable[[list[Gpu]], list[Gpu]] = list) -> None:
        self.nvml = nvml
        found = discover(nvml)
        self._inventory = _inventory(found)
        self._chosen = choose(found)
        self.gpus = [gpu for gpu in self._chosen if not gpu.error]
        self.listener = Listener(nvml, self.gpus)

    def __enter__(self) -> Attachment:
        return self

    def __exit__(self, *error: object) -> None:
        self.listener.close()

    def identities(self) -> list[Record]:
        return [record("gpu", gpu, **{key: getattr(gpu, key) for key in IDENTITY}) for gpu in self._chosen if gpu.uuid]

    def losses(self) -> list[Record]:
        lost = [gpu for gpu in self._chosen if gpu.error]
        return [record("note", gpu, event="gpu_lost", message=f"{gpu.label} {gpu.error}.") for gpu in lost]

    def batches(self, sampler: Sampler, interval: float) -> Iterator[tuple[bool, list[Record]]]:
        """Whether it is a sample's turn, and the records, several times a second.

        It ends when the session is no good any more: the driver was reloaded, or a GPU came or went.
        """
        due = time.monotonic()
        while True:
            left = due - time.monotonic()
            if left > 0:
                yield False, self.listener.wait(min(left, SLICE))
                continue
            # Even when sampling takes the whole interval, events get their turn.
            yield False, self.listener.wait(0)
            if _inventory(discover(self.nvml)) != self._inventory:
                return
            yield True, self.listener.repeats() + sampler.take(self.gpus)
            if self.listener.broken:  # nvml.h leaves the set undefined after an error.
                self.listener.close()
                self.listener = Listener(self.nvml, self.gpus)
            due = max(due + interval, time.monotonic())

    def last_events(self) -> list[Record]:
        return self.listener.wait(0) + self.listener.repeats()


def _inventory(gpus: list[Gpu]) -> list[tuple[str | None, int | None] | None]:
    # With the handle, because turning persistence off can void it, and the events registered under it.
    return [None if gpu.error else (gpu.uuid, address(gpu.handle)) for gpu in gpus]
