"""Takes a host out of service and back, up to the next step that needs a task of the role _maintenance."""

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.environment import adopt_environment
from ..plugin_utils._actions.host_action import HostAction
from ..plugin_utils._maintenance.driver import drive


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        adopt_environment(self)
        return drive(self, **arguments)
