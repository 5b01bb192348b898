"""Checks a host's inventory and its health in one task, since a task costs the controller a process for each host."""

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.binding import binding_option
from ..plugin_utils._actions.host_action import HostAction
from ..plugin_utils._rollout import examine


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        if arguments["playbook"] == "health":
            return {"changed": False, **examine.for_health(self)}
        return {"changed": False, **examine.for_steps(self, arguments["playbook"], arguments.get("targeted", True))}

    def connect(self) -> None:
        self._low_level_execute_command("true", sudoable=False)

    def health(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return self.call("gpu_health_info", {**options, **binding_option()})
