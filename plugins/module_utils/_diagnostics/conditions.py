"""The settings that change a GPU's speed, in words."""

from __future__ import annotations

from typing import Iterator

from .._base.errors import FileError
from .._nvml.gpu import Gpu
from .._policy.settings.clocks import LockedGpuClocks, LockedMemoryClocks

_GRAPHICS_CLOCK = 0


def describe_settings(gpu: Gpu) -> str:
    return ", ".join(_settings(gpu))


def _settings(gpu: Gpu) -> Iterator[str]:
    # Not the enforced limit: a board that something else holds down should stand out.
    limit = gpu.call_or_none("GetPowerManagementLimit")
    if limit:
        yield f"{limit / 1000:g} W"
    ecc = gpu.call_or_none("GetEccMode")
    if ecc:
        yield f"ECC {'on' if ecc[0] else 'off'}"
    clock = gpu.call_or_none("GetApplicationsClock", _GRAPHICS_CLOCK)
    if clock and clock != gpu.call_or_none("GetDefaultApplicationsClock", _GRAPHICS_CLOCK):
        yield f"application clock {clock} MHz"
    for name, setting in (("clock", LockedGpuClocks()), ("memory clock", LockedMemoryClocks())):
        try:
            lock = setting.read(gpu)
        except FileError:  # Health reports that file, and it must not keep a GPU from being tested.
            yield f"{name} unknown"
        else:
            if lock:
                yield f"{name} {lock[0]}-{lock[1]} MHz"
