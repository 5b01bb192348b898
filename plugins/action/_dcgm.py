"""Reads the variables of the role dcgm for its module, and writes the dashboard."""

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._base.errors import mark_unchanged_on_error
from ..plugin_utils._actions.binding import binding_option
from ..plugin_utils._actions.host_action import HostAction
from ..plugin_utils._dcgm.options import dashboard_edits, module_options


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        operation = arguments["operation"]
        with mark_unchanged_on_error():
            options = module_options(self.variable) if operation in ("add", "start") else {}
        result = self.call(
            "_dcgm",
            {
                "operation": operation,
                "options": {**options, "facts": arguments["facts"]},
                "library_path": self.variable("gpu_config_library_path") or None,
                **binding_option(),
            },
        )
        if operation == "start" and dashboard_edits(self.variable).apply(self.check_mode):
            result["changed"] = True
        return result
