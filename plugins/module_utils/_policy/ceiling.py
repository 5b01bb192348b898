"""The one rule for power: a GPU's limit is the lowest of its request, its budget and the cap, down to its minimum."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Callable, NamedTuple

from .._base.errors import FileError, GpuFleetError
from . import power_records as records
from .power_records import Budget, Cap, Request
from .settings.base import Reading
from .settings.power import POWER_LIMIT, ceiling, watts

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu

_MOST_WRITES = 5


class PowerRule(NamedTuple):
    cap: Cap | None = None
    budget: Budget | None = None
    ended_cap: Cap | None = None  # One that was lifted or ran out, and may still hold some GPUs.
    ended_cap_damaged: bool = False
    unreadable: tuple[FileError, ...] = ()  # They may hold a ceiling, so nothing is raised meanwhile.

    def applies(self, gpu: Gpu) -> bool:
        return any(self) or records.has_request(gpu.uuid)

    def within_budget(self, gpu: Gpu, request: int) -> int:
        share = self.budget.share(gpu.uuid) if self.budget else None
        return request if share is None else min(request, share)

    def limit(self, gpu: Gpu, reading: Reading, request: int) -> int:
        limit = self.within_budget(gpu, request)
        if self.cap and self.cap.reduction:
            limit = int(limit * (100 - self.cap.reduction) / 100)
        elif self.cap:
            limit = min(limit, ceiling(self.cap.limit, reading))
        if self.unreadable:
            limit = min(limit, reading.current)
        return max(limit, reading.limits["min"])

    def why_held(self, gpu: Gpu, limit: int) -> str:
        if self.budget and limit == self.budget.share(gpu.uuid):
            return f"the power budget of {', '.join(self.budget.groups)} is in force"
        if self.cap:
            return f"a power cap of {self.cap} is in force"
        return "a cap or a budget that cannot be read may be in force"

    def only_for_the_lift(self, gpu: Gpu) -> bool:
        """Whether all that is known of the GPU's own limit is what 1.0.0 noted, which it used only to lift the cap."""
        cap = self.cap
        noted = cap is not None and not (cap.recorded or cap.reduction) and gpu.uuid in (cap.before or {})
        return noted and not records.has_request(gpu.uuid)

    def last_request(self, gpu: Gpu, reading: Reading) -> Request:
        """What the GPU would have without cap and budget."""
        current, default = reading.current, reading.limits["default"]
        cap = self.cap or self.ended_cap
        at_cap = cap is not None and not cap.recorded and current == ceiling(cap.limit, reading)
        forgotten = self.ended_cap_damaged
        try:
            record = records.load_request(gpu.uuid)
        except FileError:
            record, forgotten = None, True
        if record:
            # A reset gives the default, and the gpufleet of 1.0.0 writes the cap without a record.
            request, written = record
            return request if current in (*written, default) or at_cap else Request(current, asked=True)
        if cap and cap.before and gpu.uuid in cap.before:
            return Request(cap.before[gpu.uuid])
        return Request(max(current, default) if forgotten or at_cap else current)


def load_rule() -> PowerRule:
    unreadable = []
    cap = budget = ended = None
    try:
        cap = records.load_cap()
    except FileError as error:
        unreadable.append(error)
    try:
        budget = records.load_budget()
    except FileError as error:
        unreadable.append(error)
    if cap and cap.is_over():
        return PowerRule(None, budget, cap, False, tuple(unreadable))
    with contextlib.suppress(FileError):
        ended = records.load_cap(records.LIFTED_CAP)
    return PowerRule(cap, budget, ended, not ended and records.LIFTED_CAP.exists(), tuple(unreadable))


def set_limit(
    gpu: Gpu,
    request: Request,
    warnings: list[str],
    *,
    earlier: Request | None = None,
    at_most: int | None = None,
    read_rule: Callable[[], PowerRule] = load_rule,
) -> int:
    """Gives the GPU what the rule allows of the request, and returns that. Every power write goes through here.

    The rule is read again after each write, since a cap takes no lock. Until the limit is read back, the request on
    record is `earlier`, if that is given.
    """

    def record(request: Request, *written: int) -> None:
        try:
            if request.to_record and rule.applies(gpu):
                records.save_request(gpu.uuid, request, list(written))
        except FileError as error:  # A full disk must not keep a GPU hot.
            text = f"{gpu.label}: its own limit of {watts(request.milliwatts)} W is not on record. {error}"
            if text not in warnings:
                warnings.append(text)

    reading = POWER_LIMIT.observe(gpu)
    for _ in range(_MOST_WRITES):
        rule, before = read_rule(), reading.current
        target = min(rule.limit(gpu, reading, request.milliwatts), at_most or reading.limits["max"])
        if target == before:
            record(request, target)
            return target
        record(earlier or request, before, target)
        POWER_LIMIT.write(gpu, target)
        found = POWER_LIMIT.read(gpu)
        reading = reading._replace(pending=found, current=found)
        if found == before:
            break
    raise GpuFleetError(f"the driver accepted {watts(target)}, but it reads back as {watts(reading.current)}")
