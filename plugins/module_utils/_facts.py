"""What a node's GPUs are, and how they are set."""

from __future__ import annotations

import contextlib
from typing import Any

from ._errors import GpuFleetError
from ._gpu import Gpu
from ._mig.instances import devices
from ._nvml import Nvml
from ._settings.table import SETTINGS


def without_driver(error: GpuFleetError) -> dict[str, Any]:
    return {"driver_version": None, "cuda_version": None, "error": str(error), "gpus": []}


def gather(nvml: Nvml, gpus: list[Gpu]) -> dict[str, Any]:
    cuda = nvml.maybe("nvmlSystemGetCudaDriverVersion")
    return {
        "driver_version": nvml.driver_version,
        "cuda_version": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        "error": None,
        "gpus": [_describe(gpu) for gpu in gpus],
    }


def _describe(gpu: Gpu) -> dict[str, Any]:
    facts = gpu.entry(
        name=gpu.name,
        serial=gpu.serial,
        pci_bus_id=gpu.pci_bus_id,
        minor=gpu.minor,
        memory_mib=None,
        vbios=None,
        error=gpu.error and f"GPU {gpu.index} {gpu.error}",
        settings={},
        pending={},
        limits={},
        mig_devices=[],
    )
    if gpu.error:
        return facts
    memory = gpu.maybe("GetMemoryInfo")
    facts.update(memory_mib=memory and memory.total >> 20, vbios=gpu.maybe("GetVbiosVersion"))
    with contextlib.suppress(GpuFleetError):
        facts["mig_devices"] = devices(gpu)
    for setting in SETTINGS:
        try:
            seen = setting.see(gpu)
        except GpuFleetError:
            continue
        value = setting.show(seen.active)
        # With no record of a lock we know nothing, and "default" would claim that there is none.
        if setting.readable or seen.value:
            earlier = facts["settings"].get(setting.name)
            facts["settings"][setting.name] = {**earlier, **value} if earlier else value
        if setting.awaits_reboot(seen.value, seen):
            facts["pending"][setting.name] = setting.show(seen.value)
        if seen.limits:
            facts["limits"][setting.name] = setting.show_limits(seen.limits)
    return facts
