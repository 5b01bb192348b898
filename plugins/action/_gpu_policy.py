"""Applies the policy that the host's variables state, or only plans it."""

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.environment import adopt_environment
from ..plugin_utils._actions.host_action import HostAction
from ..plugin_utils._maintenance.configure import configure


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        if arguments.get("state") == "absent":
            return self.call("_gpu_policy", {"state": "absent"})
        adopt_environment(self)
        return configure(self, plan_only=bool(arguments.get("plan_only")))
