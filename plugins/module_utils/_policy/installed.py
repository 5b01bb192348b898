"""Whether a node has the controller's gpufleet command, which can be told without sending it."""

from __future__ import annotations

import hashlib
import os
from typing import Any, NamedTuple

from .._base.files import read_bytes
from .._base.paths import COMMAND
from .documents import NODE

MAX_COMMAND_BYTES = 64 << 20


class Command(NamedTuple):
    """The gpufleet command that a node should have: the digest of its archive, and what it stores for it."""

    sha256: str
    settings: dict[str, Any]


def is_installed(command: Command) -> bool:
    """Raises for settings that a newer release has stored."""
    if NODE.save(command.settings, check=True):
        return False
    first_line, _, archive = (read_bytes(COMMAND, MAX_COMMAND_BYTES) or b"").partition(b"\n")
    interpreter = first_line[2:].partition(b" ")[0]
    runs = os.access(interpreter, os.X_OK) and COMMAND.stat().st_mode & 0o7777 == 0o755
    return runs and hashlib.sha256(archive).hexdigest() == command.sha256
