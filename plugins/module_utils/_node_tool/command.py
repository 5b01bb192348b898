"""Installs and removes the gpufleet command on a node."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

from .._base.edits import Edits, File
from .._base.errors import GpuFleetError
from .._base.files import remove
from .._base.maintenance_record import refuse_removal
from .._base.paths import COMMAND, HOOK_FOLDER, UNIT_FOLDER, run_dir, state_dir
from .._base.payload import unpack
from .._health.ledger import remove_if_blank
from .._policy.documents import NODE
from .._policy.installed import Command, is_installed

_SYSTEM_PYTHON = Path("/usr/bin/python3")


def _interpreter() -> Path:
    """Root's services and hooks will run it, so no other user may be able to replace it."""
    real = Path(os.path.realpath(sys.executable))
    if _SYSTEM_PYTHON.exists() and _SYSTEM_PYTHON.samefile(real):
        return _SYSTEM_PYTHON  # This name outlasts an upgrade of the distribution.
    if re.search(r"\s", str(real)) or any(path.stat().st_uid for path in (real, *real.parents)):
        raise GpuFleetError(
            f"The gpufleet command cannot use {real}. Allowed: a Python that root owns, with no space in its path. "
            "Set ansible_python_interpreter to one.",
            unchanged=True,
        )
    return real


def install(command: Command, payload: str | None, check: bool) -> dict[str, Any]:
    """Without the payload, it only says whether the node needs it."""
    changed = not is_installed(command)
    first_line = f"#!{_interpreter()} -I\n".encode()
    if changed and payload and not check:
        archive = unpack(payload)
        _require_pynvml(archive)
        Edits({COMMAND: File(first_line + archive, 0o755)}).apply()
        NODE.save(command.settings)
    return {"changed": changed, "ansible_facts": {"node_tool_changed": changed}}


def _require_pynvml(archive: bytes) -> None:
    if "pynvml.py" not in zipfile.ZipFile(io.BytesIO(archive)).namelist() and not importlib.util.find_spec("pynvml"):
        raise GpuFleetError(
            "The gpufleet command needs the Python package nvidia-ml-py. Install it beside Ansible on the controller: "
            "pip install nvidia-ml-py.",
            unchanged=True,
        )


def uninstall(check: bool) -> dict[str, Any]:
    refuse_removal()
    users = sorted(map(str, (*UNIT_FOLDER.glob("gpufleet-*.service"), *HOOK_FOLDER.glob("*"))))
    # In check mode, the roles that were to go before this one are still there.
    if users and not check:
        raise GpuFleetError(
            f"The gpufleet command is still used by {', '.join(users)}. Remove the roles that installed these first.",
            unchanged=True,
        )
    changed = NODE.save(None, check) | COMMAND.exists()
    if not check:
        remove(COMMAND)
        remove_if_blank()
        shutil.rmtree(run_dir(), ignore_errors=True)
        for folder in (state_dir(), HOOK_FOLDER):
            with contextlib.suppress(OSError):  # Records that the site may want keep it.
                folder.rmdir()
    return {"changed": changed, "ansible_facts": {"node_tool_changed": changed}}
