"""The gpufleet command as the controller has it, and how it gets to a node."""

from __future__ import annotations

import hashlib
from typing import Any, Callable, Mapping

from ...module_utils._base.payload import PAYLOAD_OPTION
from ...module_utils._base.values import is_blank
from ...module_utils._health.options import parse_options
from ...module_utils._policy.installed import Command
from .payload import pack
from .zipapp import build

# At import, which Ansible does once, before it forks a worker for each host.
_ARCHIVE = build()
_SHA256 = hashlib.sha256(_ARCHIVE).hexdigest()


def desired_command(expected_gpus: Any, health: Any, library_path: Any) -> Command:
    parse_options(health)
    settings = {
        "expected_gpus": parse_options({"expected_gpus": expected_gpus}).expected_gpus,
        "health": {} if is_blank(health) else health,
        "library_path": library_path or None,
    }
    return Command(_SHA256, settings)


def send(call: Callable[[str, Mapping[str, Any]], dict[str, Any]], command: Command) -> dict[str, Any]:
    return call("_node_tool", {**command._asdict(), PAYLOAD_OPTION: pack(_ARCHIVE)})
