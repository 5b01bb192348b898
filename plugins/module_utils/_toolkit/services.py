"""Which runtimes still run with their old configuration."""

from __future__ import annotations

import shutil

from .._program import run_program
from .._store import Document

STALE = Document("container_toolkit_restarts.json", False, units=dict)
RESTART_SECONDS = 600


def _show(unit: str, name: str) -> str:
    if not shutil.which("systemctl"):
        return ""
    return run_program(["systemctl", "show", f"--property={name}", "--value", unit]).strip()


def invocation(unit: str) -> str:
    """What tells this start of a unit from any other. Empty where it is not running."""
    return _show(unit, "InvocationID") if _show(unit, "ActiveState") in ("active", "reloading") else ""


def stale() -> dict[str, str]:
    """The units that nobody has restarted since we changed their files."""
    units = (STALE.load() or {"units": {}})["units"]
    return {unit: started for unit, started in units.items() if invocation(unit) == started}


def remember(units: dict[str, str]) -> None:
    STALE.save({"units": units} if units else None)


def restart(unit: str) -> None:
    run_program(["systemctl", "reset-failed", unit])  # Or a start limit that was hit would refuse the start.
    run_program(["systemctl", "restart", unit], seconds=RESTART_SECONDS)


def file_state(unit: str) -> str:
    return _show(unit, "UnitFileState")


def switch(units: dict[str, str]) -> None:
    """Enables or disables each unit. A path unit also starts or stops watching."""
    for unit, verb in units.items():
        run_program(["systemctl", verb, unit, *(["--now"] if unit.endswith(".path") else [])])
