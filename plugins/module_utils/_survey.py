"""All that a plan is made from."""

from __future__ import annotations

from typing import Any

from ._errors import GpuFleetError, Invalid
from ._gpu import Gpu, discover
from ._holds import held
from ._nvml import Nvml
from ._settings.base import Seen, Setting
from ._settings.power import PowerWish, parse_power
from ._store import POWER_CAP


def stored_cap() -> PowerWish | None:
    document = POWER_CAP.load()
    try:
        return parse_power(document.get("limit"), "limit") if document else None
    except Invalid as error:
        raise GpuFleetError(f"{POWER_CAP.path} is damaged: {error} Set or lift the power cap again.") from error


class Survey:
    """The node before a run. It only reads, and each setting once, when a plan first asks for it."""

    def __init__(self, nvml: Nvml, cap: PowerWish | None) -> None:
        self.gpus = discover(nvml)
        self.driver_version = nvml.driver_version
        self.cap = cap
        self.held = held()
        self._seen: dict[tuple[int, str], Seen] = {}

    def see(self, gpu: Gpu, setting: Setting[Any]) -> Seen:
        key = (gpu.index, setting.key)
        if key not in self._seen:
            self._seen[key] = setting.see(gpu)
        return self._seen[key]
