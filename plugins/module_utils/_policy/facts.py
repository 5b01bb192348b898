"""What a node's GPUs are, and how they are set."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from .._base.errors import GpuFleetError
from .._nvml.fields import scoped_field
from .._nvml.gpu import Gpu
from .._nvml.mig.instances import devices
from .._nvml.session import NVML_ERRORS, Nvml
from .settings.base import READ_ERRORS
from .settings.power import watts
from .settings.table import SETTINGS

if TYPE_CHECKING:
    from .types import Facts, GpuFacts

_MODULE = 1  # The scope of a Grace board: its GPUs, CPU and memory together.
_POWER_FIELDS = {"enforced": 190, "min": 187, "max": 188, "default": 189}


def without_driver(error: GpuFleetError) -> Facts:
    return {"driver_version": None, "cuda_version": None, "error": str(error), "gpus": []}


def gather(nvml: Nvml, gpus: list[Gpu]) -> Facts:
    cuda = nvml.call_or_none("nvmlSystemGetCudaDriverVersion")
    return {
        "driver_version": nvml.driver_version,
        "cuda_version": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        "error": None,
        "gpus": [_describe(gpu) for gpu in gpus],
    }


def _describe(gpu: Gpu) -> GpuFacts:
    facts: GpuFacts = {
        "index": gpu.index,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "serial": gpu.serial,
        "pci_bus_id": gpu.pci_bus_id,
        "minor": gpu.minor,
        "memory_mib": None,
        "vbios": None,
        "error": gpu.error and f"GPU {gpu.index} {gpu.error}",
        "settings": {},
        "pending": {},
        "limits": {},
        "module_power_limit": None,
        "mig_devices": [],
    }
    if gpu.error:
        return facts
    memory = gpu.call_or_none("GetMemoryInfo")
    facts["memory_mib"], facts["vbios"] = memory and memory.total >> 20, gpu.call_or_none("GetVbiosVersion")
    with contextlib.suppress(*NVML_ERRORS):
        facts["mig_devices"] = devices(gpu)
    with contextlib.suppress(*NVML_ERRORS):
        limits = {name: scoped_field(gpu, number, [_MODULE])[0] for name, number in _POWER_FIELDS.items()}
        facts["module_power_limit"] = {name: watts(limit) for name, limit in limits.items()}
    for setting in SETTINGS:
        try:
            reading = setting.observe(gpu)
        except READ_ERRORS:
            continue
        value = setting.show(reading.current)
        # With no record of a lock we know nothing, and "default" would claim that there is none.
        if setting.readable or reading.pending:
            earlier = facts["settings"].get(setting.name)
            facts["settings"][setting.name] = {**earlier, **value} if earlier else value
        if setting.awaits_reboot(reading.pending, reading):
            facts["pending"][setting.name] = setting.show(reading.pending)
        if reading.limits:
            facts["limits"][setting.name] = setting.show_limits(reading.limits)
    return facts
