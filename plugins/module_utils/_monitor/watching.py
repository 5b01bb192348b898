"""Live samples and events, which are not stored."""

from __future__ import annotations

import time
from typing import Iterator, Sequence

from .._base.errors import GpuFleetError, Invalid
from .._nvml.gpu import Gpu
from .._nvml.selector import Term, select
from .._nvml.session import Nvml
from .attachment import Attachment
from .records import Metric, Record
from .sampler import Sampler


def live(
    nvml: Nvml, terms: list[Term], metrics: Sequence[Metric], interval: float, count: int | None
) -> Iterator[Record]:
    """`count` rounds of samples, or no end of them. A GPU that is lost on the way does not stop the others."""

    def choose(gpus: list[Gpu]) -> list[Gpu]:
        if not gpus:
            raise GpuFleetError("The driver finds no GPU.")
        selection = select(terms, gpus)
        if selection.unmatched:
            raise Invalid(f"--{selection.unmatched[0]}")
        return selection.gpus

    rounds = 0
    told: list[str] = []
    while True:
        with Attachment(nvml, choose) as attachment:
            losses = attachment.losses()
            if not attachment.gpus:
                raise GpuFleetError(" ".join(loss["message"] for loss in losses))
            yield from (loss for loss in losses if loss["message"] not in told)
            told = [loss["message"] for loss in losses]
            for sampled, records in attachment.batches(Sampler(interval, metrics), interval):
                yield from records
                if sampled:
                    rounds += 1
                if rounds == count:
                    return
            yield from attachment.last_events()
        time.sleep(interval)
