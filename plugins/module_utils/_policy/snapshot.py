"""All that a plan is made from."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from .._base.durations import timestamp
from .._base.errors import FileError
from .._nvml.gpu import Gpu, discover
from .._nvml.session import Nvml
from .ceiling import load_rule
from .holds import held
from .power_records import load_budget, load_cap
from .settings.base import Reading, Setting
from .settings.power import watts
from .settings.table import MIG

if TYPE_CHECKING:
    from .types import Ceilings


def stored_ceilings() -> Ceilings:
    """The cap and the budget that are in force. A file that cannot be read is for a plan to report."""
    found: Ceilings = {"power_cap": None, "power_cap_until": None, "power_budget": None}
    with contextlib.suppress(FileError):
        cap = load_cap()
        if cap and not cap.is_over():
            found["power_cap"], found["power_cap_until"] = str(cap), timestamp(cap.until) if cap.until else None
    with contextlib.suppress(FileError):
        budget = load_budget()
        if budget:
            found["power_budget"] = {
                "groups": {name: watts(most) for name, most in budget.groups.items()},
                "shares": {uuid: watts(most) for uuid, most in budget.shares.items()},
            }
    return found


class NodeSnapshot:
    """The node before a run. It only reads, and each setting once, when a plan first asks for it."""

    def __init__(self, nvml: Nvml, as_if_idle: bool = False) -> None:
        self._as_if_idle = as_if_idle
        self.gpus = discover(nvml)
        self.driver_version = nvml.driver_version
        self.power = load_rule()
        self.unreadable: list[FileError] = list(self.power.unreadable)
        self.reserved_by_job = held(self.unreadable)
        self._readings: dict[tuple[int, str], Reading] = {}

    def observe(self, gpu: Gpu, setting: Setting[Any]) -> Reading:
        key = (gpu.index, setting.key)
        if key not in self._readings:
            self._readings[key] = setting.observe(gpu)
            if self._as_if_idle and setting is MIG:  # For a plan that is carried out after a drain.
                self._readings[key].limits["users"].clear()
        return self._readings[key]
