"""Application clocks, clock locks, auto boost, and who may set them."""

from __future__ import annotations

from gpusim.abi import Pointer, api
from gpusim.errors import DEPRECATED, INVALID_ARGUMENT, NOT_FOUND, Status
from gpusim.library.settings import switch
from gpusim.model import Gpu

_MEMORY, _VIDEO = 2, 3
_APIS = ("application_clocks", "auto_boost")
_DEPRECATING_BRANCH = 590


def _need(gpu: Gpu, feature: str) -> None:
    if feature == "application_clocks" and gpu.node.branch >= _DEPRECATING_BRANCH:
        raise Status(DEPRECATED)
    gpu.need(feature)


def _may_set(gpu: Gpu, feature: str) -> None:
    _need(gpu, feature)
    if gpu.setting(f"restrict_{feature}"):
        gpu.node.need_root()


def _of_kind(kind: int, memory: int, graphics: int) -> int:
    if kind > _VIDEO:
        raise Status(INVALID_ARGUMENT)
    return memory if kind == _MEMORY else graphics


@api()
def nvmlDeviceGetSupportedMemoryClocks(gpu: Gpu, count: Pointer, out: Pointer) -> None:
    out.put_list(list(gpu.board.clocks), count)


@api()
def nvmlDeviceGetSupportedGraphicsClocks(gpu: Gpu, memory: int, count: Pointer, out: Pointer) -> None:
    if memory not in gpu.board.clocks:
        raise Status(NOT_FOUND)
    out.put_list(gpu.board.clocks[memory], count)


@api()
def nvmlDeviceGetMaxClockInfo(gpu: Gpu, kind: int, out: Pointer) -> None:
    out.put(_of_kind(kind, *gpu.board.max_clocks))


@api()
def nvmlDeviceGetClockInfo(gpu: Gpu, kind: int, out: Pointer) -> None:
    memory, graphics = gpu.setting("application_clocks")
    if not gpu.jobs():
        graphics = gpu.reading("jobless_graphics_clock", gpu.board.clocks[memory][-1])
        memory = gpu.reading("jobless_memory_clock", memory)
    low, high = gpu.setting("locked_gpu_clocks") or (graphics, graphics)
    out.put(_of_kind(kind, memory, gpu.reading("graphics_clock", min(max(graphics, low), high))))


@api(deprecated=True)
def nvmlDeviceGetApplicationsClock(gpu: Gpu, kind: int, out: Pointer) -> None:
    _need(gpu, "application_clocks")
    out.put(_of_kind(kind, *gpu.setting("application_clocks")))


@api(deprecated=True)
def nvmlDeviceGetDefaultApplicationsClock(gpu: Gpu, kind: int, out: Pointer) -> None:
    _need(gpu, "application_clocks")
    out.put(_of_kind(kind, *gpu.board.default_clocks))


@api(writes=True, deprecated=True)
def nvmlDeviceSetApplicationsClocks(gpu: Gpu, memory: int, graphics: int) -> None:
    _may_set(gpu, "application_clocks")
    if memory not in gpu.board.clocks or graphics not in gpu.board.clocks[memory]:
        raise Status(INVALID_ARGUMENT)
    gpu["volatile"]["application_clocks"] = [memory, graphics]


@api(writes=True, deprecated=True)
def nvmlDeviceResetApplicationsClocks(gpu: Gpu) -> None:
    _may_set(gpu, "application_clocks")
    gpu["volatile"].pop("application_clocks", None)


def _lock(gpu: Gpu, name: str, bounds: list[int] | None) -> None:
    gpu.need(name)
    if bounds and bounds[0] > bounds[1]:
        raise Status(INVALID_ARGUMENT)
    gpu["volatile"][name] = bounds


@api(writes=True, root=True)
def nvmlDeviceSetGpuLockedClocks(gpu: Gpu, low: int, high: int) -> None:
    _lock(gpu, "locked_gpu_clocks", [low, high])


@api(writes=True, root=True)
def nvmlDeviceResetGpuLockedClocks(gpu: Gpu) -> None:
    _lock(gpu, "locked_gpu_clocks", None)


@api(writes=True, root=True)
def nvmlDeviceSetMemoryLockedClocks(gpu: Gpu, low: int, high: int) -> None:
    _lock(gpu, "locked_memory_clocks", [low, high])


@api(writes=True, root=True)
def nvmlDeviceResetMemoryLockedClocks(gpu: Gpu) -> None:
    _lock(gpu, "locked_memory_clocks", None)


@api()
def nvmlDeviceGetAutoBoostedClocksEnabled(gpu: Gpu, now: Pointer, default: Pointer) -> None:
    gpu.need("auto_boost")
    default.put(gpu.setting("auto_boost"))
    now.put(gpu["volatile"].get("auto_boost_now", gpu.setting("auto_boost")))


@api(writes=True)
def nvmlDeviceSetAutoBoostedClocksEnabled(gpu: Gpu, state: int) -> None:
    _may_set(gpu, "auto_boost")
    if gpu.jobs():  # With no application running, it falls back to the default at once.
        gpu["volatile"]["auto_boost_now"] = switch(state)


@api(writes=True, root=True)
def nvmlDeviceSetDefaultAutoBoostedClocksEnabled(gpu: Gpu, state: int) -> None:
    gpu.need("auto_boost")
    gpu["volatile"]["auto_boost"] = switch(state)


def _restriction(gpu: Gpu, number: int) -> str:
    if number >= len(_APIS):
        raise Status(INVALID_ARGUMENT)
    _need(gpu, _APIS[number])
    return f"restrict_{_APIS[number]}"


@api()
def nvmlDeviceGetAPIRestriction(gpu: Gpu, number: int, out: Pointer) -> None:
    out.put(gpu.setting(_restriction(gpu, number)))


@api(writes=True, root=True)
def nvmlDeviceSetAPIRestriction(gpu: Gpu, number: int, state: int) -> None:
    gpu["volatile"][_restriction(gpu, number)] = switch(state)
