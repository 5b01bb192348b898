"""Calls to systemctl."""

from __future__ import annotations

import os

from .process import run_program, run_unchecked

ACTION_SECONDS = 600


def is_running() -> bool:
    """False in a chroot or an image build, where units can be enabled and nothing can be started."""
    return os.path.isdir("/run/systemd/system")


def systemctl(action: str, *units: str) -> None:
    """`action` is a verb and its flags, as in "enable --now"."""
    run_program(["systemctl", *action.split(), "--", *units], seconds=ACTION_SECONDS)


def restart(unit: str) -> None:
    # Or a start limit that was hit would refuse the start. It fails for a unit that is not loaded, which has none.
    run_unchecked(["systemctl", "reset-failed", "--", unit])
    systemctl("restart", unit)


def show(unit: str, name: str) -> str:
    """One property of a unit."""
    return run_program(["systemctl", "show", f"--property={name}", "--value", "--", unit]).strip()


def active_state(unit: str) -> str:
    """Such as active, activating, inactive or failed. Empty where systemd is not running."""
    return run_unchecked(["systemctl", "is-active", "--", unit]).stdout.strip()


def is_active(unit: str) -> bool:
    return active_state(unit) in ("active", "activating", "reloading")


def has_failed(unit: str) -> bool:
    return active_state(unit) == "failed"


def is_enabled(unit: str) -> bool:
    return run_unchecked(["systemctl", "is-enabled", "--", unit]).stdout.strip() == "enabled"
