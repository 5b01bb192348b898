"""Whether the services that the role has installed are running."""

from __future__ import annotations

from .._base import maintenance_record, systemd
from .._base.paths import UNIT_FOLDER

NAMES = ("enforce", "monitor")


def unit(name: str) -> str:
    return f"gpufleet-genv-{name}.service"


def is_installed(name: str) -> bool:
    return (UNIT_FOLDER / unit(name)).exists()


def running() -> dict[str, bool]:
    """One that crashes and waits for its next start is "activating", and so counts as down."""
    return {name: systemd.active_state(unit(name)) == "active" for name in NAMES if is_installed(name)}


def problems(states: dict[str, bool]) -> list[str]:
    down = [unit(name) for name, is_running in states.items() if not is_running]
    if not down or maintenance_record.clients_stopped():
        return []
    return [f"{name} is down. `journalctl --unit {name}` says why." for name in down]
