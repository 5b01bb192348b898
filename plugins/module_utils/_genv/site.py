"""The record of how the role has set genv up on this node."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from .._base.errors import Damaged
from .._base.store import read_document, write_document
from .folder import DEFAULT

HOME = Path(os.environ.get("GPUFLEET_GENV_HOME") or "/opt/gpufleet/genv")
COMMAND = Path("/usr/local/bin/genv")


class Quota(NamedTuple):
    """How many GPUs a user may attach."""

    everyone: int | None
    by_user: dict[str, int]

    def of(self, user: str) -> int | None:
        return self.by_user.get(user, self.everyone)


NO_QUOTA = Quota(None, {})


def recorded_environment() -> dict[str, str]:
    """The GENV_* variables that the role gives to shells and units."""
    path = HOME / "site.json"
    found = (read_document(path) or {}).get("environment", {})
    if not isinstance(found, dict) or not all(isinstance(value, str) for value in found.values()):
        raise Damaged(f"{path} is damaged: environment is not a mapping of texts. Repair or remove it.")
    return found


def recorded_quota() -> Quota:
    path = HOME / "site.json"
    found = (read_document(path) or {}).get("quota", NO_QUOTA._asdict())
    try:
        everyone = found["everyone"]
        return Quota(everyone and int(everyone), {user: int(most) for user, most in found["by_user"].items()})
    except (TypeError, KeyError, ValueError, AttributeError) as error:
        raise Damaged(f"{path} is damaged: its quota cannot be read. Repair or remove it.") from error


def record(environment: dict[str, str], quota: Quota) -> None:
    write_document(HOME / "site.json", {"environment": environment, "quota": quota._asdict()})


def recorded_tmpdir() -> Path | None:
    path = recorded_environment().get("GENV_TMPDIR")
    return Path(path) if path else None


def tmpdir() -> Path:
    """The state folder that genv would use if this process ran it."""
    return Path(os.environ.get("GENV_TMPDIR") or recorded_tmpdir() or DEFAULT)


def command_is_ours() -> bool:
    try:
        with COMMAND.open("rb") as file:
            return b"gpufleet.nvidia" in file.read(200)
    except OSError:
        return False
