"""Listens for XID and ECC events. NVML keeps none from before it was asked to."""

from __future__ import annotations

import ctypes
import time
from typing import Any

from .._base.errors import Unsupported
from .._nvml.gpu import Gpu
from .._nvml.session import TIMEOUT, Nvml, NvmlError
from .records import Record, record

_XID = 0x8
_ECC = {0x1: "single_bit", 0x2: "double_bit", 0x200: "single_bit_storm"}
_NO_INSTANCE = 0xFFFFFFFF
_BURST = 500


class Listener:
    """The first event of a sort is handed over at once. Its repeats are counted until `repeats` collects them."""

    def __init__(self, nvml: Nvml, gpus: list[Gpu]) -> None:
        self._nvml = nvml
        self._set = nvml.call_or_none("nvmlEventSetCreate")
        self._gpus: dict[int | None, Gpu] = {}
        self._repeats: dict[tuple[Any, ...], Record] = {}
        self.without_xids: list[Gpu] = []
        self.broken = False
        for gpu in gpus:
            if not self._register(gpu) & _XID:
                self.without_xids.append(gpu)

    def _register(self, gpu: Gpu) -> int:
        supported = (gpu.call_or_none("GetSupportedEventTypes") or 0) if self._set else 0
        registered = 0
        # One by one: a single type that is refused, as ECC's are while it is off, would cost them all.
        for kind in (kind for kind in (_XID, *_ECC) if kind & supported):
            try:
                gpu.call("RegisterEvents", kind, self._set)
            except Unsupported:
                continue
            except NvmlError:
                self.broken = True
                continue
            registered |= kind
            self._gpus[address(gpu.handle)] = gpu
        return registered

    def wait(self, seconds: float) -> list[Record]:
        """Returns when that time is up, or sooner with news."""
        if not self._gpus:
            time.sleep(seconds)
            return []
        news = []
        for turn in range(_BURST):
            try:
                event = self._nvml.call("nvmlEventSetWait", self._set, 0 if turn else max(round(seconds * 1000), 1))
            except (NvmlError, Unsupported) as error:
                if getattr(error, "code", None) != TIMEOUT:
                    self.broken = True
                    time.sleep(seconds)  # It may fail at once, again and again.
                break
            news += self._take(event)
        return news

    def _take(self, event: Any) -> list[Record]:
        gpu = self._gpus.get(address(event.device))
        fields: dict[str, Any]
        if event.eventType == _XID:
            instance = None if event.gpuInstanceId == _NO_INSTANCE else event.gpuInstanceId
            kind, fields = "xid", {"xid": event.eventData, "gpu_instance": instance}
        else:
            kind, fields = "ecc", {"error": _ECC.get(event.eventType, "unknown")}
        key = (gpu, *fields.values())
        earlier = self._repeats.get(key)
        entry = record(kind, gpu, **fields, count=1)
        self._repeats[key] = {**entry, "count": earlier["count"] + 1 if earlier else 0}
        return [] if earlier else [entry]

    def repeats(self) -> list[Record]:
        counted = sorted((entry for entry in self._repeats.values() if entry["count"]), key=lambda entry: entry["time"])
        self._repeats.clear()
        return counted

    def close(self) -> None:
        if self._set:
            self._nvml.call_or_none("nvmlEventSetFree", self._set)


def address(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value
