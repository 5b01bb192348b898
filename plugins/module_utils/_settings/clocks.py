"""Application clocks and clock locks, in MHz."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, NamedTuple, Optional, Tuple

from .._errors import Invalid, Unsupported
from .._store import CLOCK_LOCKS
from .._text import check_keys, number, shown, word
from .base import Seen, Setting

if TYPE_CHECKING:
    from .._gpu import Gpu

_GRAPHICS, _MEMORY = 0, 2
_VOLTA, _AMPERE, _HOPPER = 5, 7, 9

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
        raise Invalid(f"{what} {shown(raw)} is not allowed. Allowed, in whole MHz: {allowed}.")
    return whole[0], whole[1]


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
        if word(raw) in ("max", "default"):
            return word(raw)
        allowed = '{memory: 1593, graphics: 1410}, "1593,1410", max, default'
        return Pair(*_two_clocks(raw, self.name, ("memory", "graphics"), allowed))

    def _default(self, gpu: Gpu) -> Pair:
        return DefaultPair(*(gpu.call("GetDefaultApplicationsClock", kind) for kind in (_MEMORY, _GRAPHICS)))

    def read(self, gpu: Gpu) -> Pair:
        pair = Pair(*(gpu.call("GetApplicationsClock", kind) for kind in (_MEMORY, _GRAPHICS)))
        return DefaultPair(*pair) if pair == self._default(gpu) else pair

    def limits(self, gpu: Gpu) -> dict[str, Any]:
        return {"default": self._default(gpu), "supported": _supported_clocks(gpu)}

    def resolve(self, wish: Any, seen: Seen) -> Pair:
        supported = seen.limits["supported"]
        if wish == "default":
            return seen.limits["default"]
        if not any(supported.values()):
            raise Unsupported("the driver lists no clocks for this board")
        if wish == "max":
            return Pair(max(supported), max(supported[max(supported)]))
        if wish.graphics in supported.get(wish.memory, ()):
            return wish
        asked = f"application_clocks {wish.memory},{wish.graphics}"
        if wish.memory in supported:
            raise Invalid(
                f"{asked}: {wish.graphics} MHz is not a graphics clock at memory clock {wish.memory} MHz. "
                f"The nearest are {_nearest(wish.graphics, supported[wish.memory])}."
            )
        hint = ""
        if wish.graphics in supported:
            hint = (
                f" The two look swapped: memory comes first, and at {wish.graphics} MHz the nearest graphics clocks "
                f"are {_nearest(wish.memory, supported[wish.graphics])}."
            )
        memories = ", ".join(map(str, sorted(supported)))
        raise Invalid(f"{asked}: {wish.memory} MHz is not a memory clock of this board. Allowed: {memories}.{hint}")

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
        return dict(value._asdict())

    def show_limits(self, limits: dict[str, Any]) -> dict[str, Any]:
        return {
            "default": self.show(limits["default"]),
            "supported": [
                {"memory": memory, "graphics_min": min(graphics), "graphics_max": max(graphics)}
                for memory, graphics in limits["supported"].items()
                if graphics
            ],
        }

    def why_unsupported(self, cause: str) -> str:
        return f"{cause}; use locked_gpu_clocks instead"


class LockedClocks(Setting[Lock]):
    """NVML cannot read a lock, so `read` gives our own record of this boot. None is no lock."""

    readable = False
    _calls: str

    def parse(self, raw: Any) -> Lock:
        if word(raw) == "default":
            return None
        pair = [raw, raw] if number(raw, "mhz") is not None else raw
        return _two_clocks(pair, self.name, ("min", "max"), '{min: 1200, max: 1410}, "1200,1410", 1410, default')

    def _records(self) -> dict[str, Any]:
        return (CLOCK_LOCKS.load() or {"gpus": {}})["gpus"]

    def read(self, gpu: Gpu) -> Lock:
        lock = self._records().get(gpu.uuid or "", {}).get(self.name)
        return (lock[0], lock[1]) if lock else None

    def resolve(self, wish: Lock, seen: Seen) -> Lock:
        if wish is None:
            return None
        if not seen.limits:
            raise Unsupported("the driver lists no clocks for this board")
        low, high = min(seen.limits), max(seen.limits)
        asked = f"{self.name} {wish[0]},{wish[1]}"
        if wish[0] > wish[1]:
            raise Invalid(
                f"{asked} looks swapped: the minimum comes first, as in {wish[1]},{wish[0]}. Allowed: {low}-{high} MHz."
            )
        for clock in wish:
            if not low <= clock <= high:
                raise Invalid(
                    f"{asked}: {clock} MHz is outside {low}-{high} MHz. The nearest are {_nearest(clock, seen.limits)}."
                )
        return wish

    def write(self, gpu: Gpu, value: Lock) -> None:
        records = self._records()
        if value:
            gpu.call("Set" + self._calls, *value)
        else:
            gpu.call("Reset" + self._calls)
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
        if (gpu.maybe("GetArchitecture") or _VOLTA) < _VOLTA:
            raise Unsupported("boards before Volta cannot lock clocks; use application_clocks instead")
        return [clock for clocks in _supported_clocks(gpu).values() for clock in clocks]


class LockedMemoryClocks(LockedClocks):
    name = "locked_memory_clocks"
    _calls = "MemoryLockedClocks"

    def limits(self, gpu: Gpu) -> list[int]:
        architecture = gpu.maybe("GetArchitecture") or _AMPERE
        if architecture < _AMPERE or architecture == _HOPPER:
            raise Unsupported("Hopper boards, and those before Ampere, cannot lock memory clocks")
        return gpu.call("GetSupportedMemoryClocks")
