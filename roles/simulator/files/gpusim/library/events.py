"""XID and ECC events. A set hears only what happens after a GPU was registered with it.

The reading volatile_xids lists a GPU's XIDs so far, each a number or [number, GPU instance]: a longer list raises the
new ones. Each rise of volatile_ecc_corrected or volatile_ecc_uncorrected by one raises an ECC event.
"""

from __future__ import annotations

import itertools
import time
from ctypes import c_uint, c_ulonglong, c_void_p

from gpusim.abi import Long, Pointer, api, make_handle, structure
from gpusim.errors import GPU_IS_LOST, INVALID_ARGUMENT, NOT_SUPPORTED, TIMEOUT, Status
from gpusim.model import Gpu
from gpusim.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SINGLE_BIT, _DOUBLE_BIT, _STATE, _XID, _CLOCK = 0x1, 0x2, 0x4, 0x8, 0x10
_COUNTERS = {_SINGLE_BIT: "volatile_ecc_corrected", _DOUBLE_BIT: "volatile_ecc_uncorrected"}
_NO_INSTANCE = 0xFFFF_FFFF
_Event = structure(device=c_void_p, type=c_ulonglong, data=c_ulonglong, instance=c_uint, compute=c_uint)
_numbers = itertools.count(1)


def _supported(gpu: Gpu) -> int:
    return _STATE | _XID | _CLOCK | (_SINGLE_BIT | _DOUBLE_BIT if gpu["ecc"]["current"] else 0)


def _heard(session: Session, handle: int) -> dict[tuple[int, int], Any]:
    """What the set has passed on so far, for each registered GPU and type."""
    if f"events {handle}" not in session.memory:
        raise Status(INVALID_ARGUMENT)
    return session.memory[f"events {handle}"]


@api()
def nvmlDeviceGetSupportedEventTypes(gpu: Gpu, out: Pointer) -> None:
    out.put(_supported(gpu), c_ulonglong)


@api()
def nvmlEventSetCreate(session: Session, out: Pointer) -> None:
    handle = next(_numbers)
    out.put(handle, c_void_p)
    session.memory[f"events {handle}"] = {}


@api()
def nvmlEventSetFree(session: Session, handle: Long) -> None:
    _heard(session, handle)
    del session.memory[f"events {handle}"]


@api()
def nvmlDeviceRegisterEvents(session: Session, gpu: Gpu, kinds: Long, handle: Long) -> None:
    heard = _heard(session, handle)
    if kinds & ~_supported(gpu):
        raise Status(NOT_SUPPORTED)
    for kind in (kind for kind in (_XID, *_COUNTERS) if kind & kinds):
        so_far = list(gpu.reading("volatile_xids", [])) if kind == _XID else gpu.reading(_COUNTERS[kind], 0)
        heard.setdefault((gpu.index, kind), so_far)


def _next_xid(gpu: Gpu, told: list[Any]) -> dict[str, int] | None:
    xids = gpu.reading("volatile_xids", [])
    if xids[: len(told)] != told:
        told.clear()
    if len(xids) == len(told):
        return None
    told.append(xids[len(told)])
    code, instance = told[-1] if isinstance(told[-1], list) else (told[-1], _NO_INSTANCE)
    return {"data": code, "instance": instance}


def _next_event(gpu: Gpu, kind: int, heard: dict[tuple[int, int], Any]) -> dict[str, int] | None:
    told = heard[gpu.index, kind]
    if kind == _XID:
        return _next_xid(gpu, told)
    heard[gpu.index, kind] = min(told + 1, gpu.reading(_COUNTERS[kind], 0))
    return {"data": 0, "instance": _NO_INSTANCE} if heard[gpu.index, kind] > told else None


@api()
def nvmlEventSetWait_v2(session: Session, handle: Long, out: Pointer, milliseconds: int) -> None:
    heard = _heard(session, handle)
    deadline = time.monotonic() + milliseconds / 1000
    while True:
        node = session.machine.read()
        watched = [(node.gpus[index], kind) for index, kind in heard if index < len(node.gpus)]
        for gpu, kind in watched:
            event = _next_event(gpu, kind, heard)
            if event:
                out.fill(_Event, device=make_handle(gpu), type=kind, compute=_NO_INSTANCE, **event)
                return
        if any(node.fault("lost", gpu) or node.fault("dropped", gpu) for gpu, _ in watched):
            raise Status(GPU_IS_LOST)
        left = deadline - time.monotonic()
        if left <= 0:
            raise Status(TIMEOUT)
        time.sleep(min(left, 0.05))
