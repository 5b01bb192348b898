"""Application clocks and clock locks, in MHz."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Iterable, NamedTuple, Optional, Tuple

from ..._base.errors import FileError, GpuFleetError, Invalid, Unsupported
from ..._base.values import as_keyword, check_keys, number, quoted
from ..documents import CLOCK_LOCKS
from .base import Reading, Setting

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu

_GRAPHICS, _MEMORY = 0, 2
_VOLTA, _AMPERE, _HOPPER = 5, 7, 9
_RANGE = re.compile(r"\s*([0-9]+)\s*(?:mhz)?\s*[-\u2013]\s*([0-9]+)\s*(?:mhz)?\s*", re.IGNORECASE)

Lock = Optional[Tuple[int, int]]


def _two_clocks(raw: Any, what: str, names: tuple[str, str], allowed: str) -> tuple[int, int]:
    parts: list[Any]
    if isinstance(raw, dict):
        check_keys(raw, names, what)
        parts = [raw.get(name) for name in names]
    else:
        parts = list(raw) if isinstance(raw, (list, tuple)) else str(raw).split(",")
    clocks = [number(part, "mhz") for part in parts]
    whole = [int(clock) for clock in clocks if clock is not None and clock.is_integer()]
    if len(parts) != 2 or len(whole) != 2:
        raise Invalid(f"{what} {quoted(raw)} is not allowed. Allowed, in whole MHz: {allowed}.")
    return whole[0], whole[1]


def _is_default(raw: Any) -> bool:
    """YAML reads an unquoted `off` as false."""
    return as_keyword(raw) in ("default", "off", "false")


def _nearest(clock: int, supported: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(sorted(set(supported), key=lambda other: abs(other - clock))[:3])))


def _supported_clocks(gpu: Gpu) -> dict[int, list[int]]:
    """The graphics clocks that go with each memory clock."""
    return {memory: gpu.call("GetSupportedGraphicsClocks", memory) for memory in gpu.call("GetSupportedMemoryClocks")}


class Pair(NamedTuple):
    memory: int
    graphics: int


class DefaultPair(Pair):
    """Equal to the plain pair, but reached by a reset, which also lets the board boost again."""


class ApplicationClocks(Setting[Pair]):
    name = "application_clocks"

    def parse(self, raw: Any) -> Pair | str:
        if _is_default(raw):
            return "default"
        if as_keyword(raw) == "max":
            return "max"
        allowed = '{memory: 1593, graphics: 1410}, "1593,1410", max, default'
        return Pair(*_two_clocks(raw, self.name, ("memory", "graphics"), allowed))

    def _default(self, gpu: Gpu) -> Pair:
        return DefaultPair(*(gpu.call("GetDefaultApplicationsClock", kind) for kind in (_MEMORY, _GRAPHICS)))

    def read(self, gpu: Gpu) -> Pair:
        pair = Pair(*(gpu.call("GetApplicationsClock", kind) for kind in (_MEMORY, _GRAPHICS)))
        return DefaultPair(*pair) if pair == self._default(gpu) else pair

    def limits(self, gpu: Gpu) -> dict[str, Any]:
        return {"default": self._default(gpu), "supported": _supported_clocks(gpu)}

    def resolve(self, desired: Any, reading: Reading) -> Pair:
        supported = reading.limits["supported"]
        if desired == "default":
            return reading.limits["default"]
        if not any(supported.values()):
            raise Unsupported("the driver lists no clocks for this board")
        if desired == "max":
            return Pair(max(supported), max(supported[max(supported)]))
        if desired.graphics in supported.get(desired.memory, ()):
            return desired
        asked = f"application_clocks {desired.memory},{desired.graphics}"
        if desired.memory in supported:
            raise Invalid(
                f"{asked}: {desired.graphics} MHz is not a graphics clock at memory clock {desired.memory} MHz. "
                f"The nearest are {_nearest(desired.graphics, supported[desired.memory])}."
            )
        hint = ""
        if desired.graphics in supported:
            hint = (
                f" The two look swapped: memory comes first, and at {desired.graphics} MHz the nearest graphics clocks "
                f"are {_nearest(desired.memory, supported[desired.graphics])}."
            )
        memories = ", ".join(map(str, sorted(supported)))
        raise Invalid(f"{asked}: {desired.memory} MHz is not a memory clock of this board. Allowed: {memories}.{hint}")

    def write(self, gpu: Gpu, value: Pair) -> None:
        if isinstance(value, DefaultPair):
            gpu.call("ResetApplicationsClocks")
        else:
            gpu.call("SetApplicationsClocks", *value)

    def verify(self, gpu: Gpu, value: Pair) -> Pair:
        if self.read(gpu) != value:
            raise Unsupported("the driver accepts the clocks but ignores them, as it may from CUDA 13 on")
        return value

    def show(self, value: Pair) -> dict[str, int]:
        return dict(zip(Pair._fields, value))

    def show_limits(self, limits: dict[str, Any]) -> dict[str, Any]:
        return {
            "default": self.show(limits["default"]),
            "supported": [
                {"memory": memory, "graphics_min": min(graphics), "graphics_max": max(graphics)}
                for memory, graphics in limits["supported"].items()
                if graphics
            ],
        }

    def needs_support(self, desired: Pair | str) -> bool:
        return desired != "default"

    def why_unsupported(self, cause: str) -> str:
        return f"{cause}; use locked_gpu_clocks instead"


class LockedClocks(Setting[Lock]):
    """NVML cannot read a lock, so `read` gives our own record of this boot. None is no lock."""

    readable = False
    _calls: str

    def parse(self, raw: Any) -> Lock:
        if _is_default(raw):
            return None
        ends = _RANGE.fullmatch(raw) if isinstance(raw, str) else None
        pair = ends.groups() if ends else [raw, raw] if number(raw, "mhz") is not None else raw
        return _two_clocks(pair, self.name, ("min", "max"), "{min: 1200, max: 1410}, 1200-1410, 1410, default, off")

    def needs_support(self, desired: Lock) -> bool:
        return desired is not None

    def _records(self) -> dict[str, Any]:
        return (CLOCK_LOCKS.load() or {"gpus": {}})["gpus"]

    def read(self, gpu: Gpu) -> Lock:
        lock = self._records().get(gpu.uuid or "", {}).get(self.name)
        return (lock[0], lock[1]) if lock else None

    def resolve(self, desired: Lock, reading: Reading) -> Lock:
        if desired is None:
            return None
        if not reading.limits:
            raise Unsupported("the driver lists no clocks for this board")
        low, high = min(reading.limits), max(reading.limits)
        first, second = desired
        asked = f"{self.name} {first},{second}"
        if first > second:
            raise Invalid(
                f"{asked} looks swapped: the minimum comes first, as in {second},{first}. Allowed: {low}-{high} MHz."
            )
        for clock in desired:
            if not low <= clock <= high:
                nearest = _nearest(clock, reading.limits)
                raise Invalid(f"{asked}: {clock} MHz is outside {low}-{high} MHz. The nearest are {nearest}.")
        return desired

    def write(self, gpu: Gpu, value: Lock) -> None:
        """No GPU is ever locked without a record: that comes before a lock, and goes after it."""
        before = self.read(gpu)
        if value:
            self._record(gpu, value)
            try:
                gpu.call("Set" + self._calls, *value)
            except GpuFleetError:
                self._record(gpu, before)
                raise
            return
        gpu.call("Reset" + self._calls)
        try:
            self._record(gpu, None)
        except FileError:
            if before:  # The record stays, so the lock has to.
                gpu.call("Set" + self._calls, *before)
            raise

    def _record(self, gpu: Gpu, value: Lock) -> None:
        if value != self.read(gpu):
            records = self._records()
            records.setdefault(gpu.uuid or "", {})[self.name] = list(value) if value else None
            CLOCK_LOCKS.save({"gpus": records})

    def show(self, value: Lock) -> Any:
        return {"min": value[0], "max": value[1]} if value else "default"

    def show_limits(self, limits: list[int]) -> dict[str, int] | None:
        return {"min": min(limits), "max": max(limits)} if limits else None


class LockedGpuClocks(LockedClocks):
    name = "locked_gpu_clocks"
    _calls = "GpuLockedClocks"

    def limits(self, gpu: Gpu) -> list[int]:
        if (gpu.call_or_none("GetArchitecture") or _VOLTA) < _VOLTA:
            raise Unsupported("boards before Volta cannot lock clocks; use application_clocks instead")
        return [clock for clocks in _supported_clocks(gpu).values() for clock in clocks]


class LockedMemoryClocks(LockedClocks):
    name = "locked_memory_clocks"
    _calls = "MemoryLockedClocks"

    def limits(self, gpu: Gpu) -> list[int]:
        architecture = gpu.call_or_none("GetArchitecture") or _AMPERE
        if architecture < _AMPERE or architecture == _HOPPER:
            raise Unsupported("Hopper boards, and those before Ampere, cannot lock memory clocks")
        return gpu.call("GetSupportedMemoryClocks")
