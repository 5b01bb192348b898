"""Which runtimes still run with their old configuration."""

from __future__ import annotations

from .._base import systemd
from .._base.store import Document

STALE = Document("container_toolkit_restarts.json", False, units=dict)


def invocation(unit: str) -> str:
    """What tells this start of a unit from any other. Empty where it is not running."""
    return systemd.show(unit, "InvocationID") if systemd.show(unit, "ActiveState") in ("active", "reloading") else ""


def stale() -> dict[str, str]:
    """The units that nobody has restarted since we changed their files."""
    units = (STALE.load() or {"units": {}})["units"]
    return {unit: started for unit, started in units.items() if invocation(unit) == started}


def remember(units: dict[str, str]) -> None:
    STALE.save({"units": units} if units else None)
