"""Installs and removes the gpufleet command on a node."""

from __future__ import annotations

import base64
import contextlib
import importlib.util
import io
import os
import re
import shutil
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

from ._errors import GpuFleetError
from ._files import remove
from ._health.options import parse_options
from ._install import UNIT_FOLDER, put_file
from ._store import NODE, run_dir, state_dir
from ._text import is_blank

COMMAND = Path("/usr/local/bin/gpufleet")
HOOKS = Path("/usr/local/lib/gpufleet")
_SYSTEM_PYTHON = Path("/usr/bin/python3")


def _interpreter() -> Path:
    """Root's services and hooks will run it, so no other user may be able to replace it."""
    real = Path(os.path.realpath(sys.executable))
    if _SYSTEM_PYTHON.exists() and _SYSTEM_PYTHON.samefile(real):
        return _SYSTEM_PYTHON  # This name outlasts an upgrade of the distribution.
    if re.search(r"\s", str(real)) or any(path.stat().st_uid for path in (real, *real.parents)):
        raise GpuFleetError(
            f"The gpufleet command cannot use {real}. Allowed: a Python that root owns, with no space in its path. "
            "Set ansible_python_interpreter to one. Nothing was changed."
        )
    return real


def install(packed: str, node: dict[str, Any], check: bool) -> dict[str, Any]:
    archive = zlib.decompress(base64.b64decode(packed))
    if "pynvml.py" not in zipfile.ZipFile(io.BytesIO(archive)).namelist() and not importlib.util.find_spec("pynvml"):
        raise GpuFleetError(
            "The gpufleet command needs the Python package nvidia-ml-py. Install it beside Ansible on the controller: "
            "pip install nvidia-ml-py. Nothing was changed."
        )
    parse_options(node["health"])
    stored = {
        "expected_gpus": parse_options({"expected_gpus": node["expected_gpus"]}).expected_gpus,
        "health": {} if is_blank(node["health"]) else node["health"],
        "library_path": node["library_path"] or None,
    }
    changes = [
        put_file(COMMAND, f"#!{_interpreter()} -I\n".encode() + archive, 0o755, check),
        NODE.save(stored, check),
    ]
    return {"changed": any(changes), "ansible_facts": {"node_tool_changed": any(changes)}}


def uninstall(check: bool) -> dict[str, Any]:
    users = sorted(map(str, (*UNIT_FOLDER.glob("gpufleet-*.service"), *HOOKS.glob("*"))))
    # In check mode, the roles that were to go before this one are still there.
    if users and not check:
        raise GpuFleetError(
            f"The gpufleet command is still used by {', '.join(users)}. Remove the roles that installed these first. "
            "Nothing was changed."
        )
    changed = NODE.save(None, check) | COMMAND.exists()
    if not check:
        remove(COMMAND)
        shutil.rmtree(run_dir(), ignore_errors=True)
        for folder in (state_dir(), HOOKS):
            with contextlib.suppress(OSError):  # Records that the site may want keep it.
                folder.rmdir()
    return {"changed": changed, "ansible_facts": {"node_tool_changed": changed}}
