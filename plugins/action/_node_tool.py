"""Installs the gpufleet command, and sends it only to a node that has another."""

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._base.errors import mark_unchanged_on_error
from ..plugin_utils._actions.command import desired_command, send
from ..plugin_utils._actions.host_action import HostAction


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        if arguments.get("state") == "absent":
            return self.call("_node_tool", {"state": "absent"})
        with mark_unchanged_on_error():
            command = desired_command(*map(arguments.get, ("expected_gpus", "health", "library_path")))
        compared = self.call("_node_tool", command._asdict())
        return send(self.call, command) if compared["changed"] and not self.check_mode else compared
