"""Every setting, in the order in which a run writes them."""

from __future__ import annotations

from typing import Any

from .base import Setting
from .clocks import ApplicationClocks, LockedGpuClocks, LockedMemoryClocks
from .mig import Mig
from .modes import Accounting, ApiRestriction, AutoBoost, ComputeMode, Ecc, PersistenceMode
from .power import POWER_LIMIT

PERSISTENCE_MODE = PersistenceMode()
RESTRICTIONS = {api: ApiRestriction(api, number) for number, api in enumerate(("application_clocks", "auto_boost"))}

_VOLATILE: list[Setting[Any]] = [
    POWER_LIMIT,
    AutoBoost(),
    ApplicationClocks(),
    LockedMemoryClocks(),
    LockedGpuClocks(),
    *RESTRICTIONS.values(),
    ComputeMode(),
    Accounting(),
]
LOST_IN_RESET: list[Setting[Any]] = [PERSISTENCE_MODE, *_VOLATILE]
MIG = Mig(LOST_IN_RESET)

SETTINGS: list[Setting[Any]] = [PERSISTENCE_MODE, Ecc(), MIG, *_VOLATILE]
BY_KEY = {setting.key: setting for setting in SETTINGS}
