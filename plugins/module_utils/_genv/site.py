"""Where the role has put genv on this node."""

from __future__ import annotations

import os
from pathlib import Path

from .._errors import GpuFleetError
from .._files import read_document, write_document
from .folder import DEFAULT

HOME = Path("/opt/gpufleet/genv")
COMMAND = Path("/usr/local/bin/genv")
ENFORCE_UNIT = Path("/etc/systemd/system/gpufleet-genv-enforce.service")


def recorded_environment() -> dict[str, str]:
    """The GENV_* variables that the role gives to shells and units."""
    path = HOME / "site.json"
    found = (read_document(path) or {}).get("environment", {})
    if not isinstance(found, dict) or not all(isinstance(value, str) for value in found.values()):
        raise GpuFleetError(f"{path} is damaged: environment is not a mapping of texts. Repair or remove it.")
    return found


def record_environment(environment: dict[str, str]) -> None:
    write_document(HOME / "site.json", {"environment": environment})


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
