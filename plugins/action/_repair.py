"""Plans a host's repair, and concludes it. The role _maintenance does what lies between."""

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.environment import adopt_environment
from ..plugin_utils._actions.host_action import HostAction
from ..plugin_utils._repair.conclusion import conclude
from ..plugin_utils._repair.plan import plan


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        adopt_environment(self)
        if "ended" in arguments:
            return conclude(self, arguments["planned"], arguments["ended"])
        return plan(self, arguments.get("plan_only", False))
