"""Runs an operation of the gpu_operator role on the controller."""

from __future__ import annotations

import contextlib
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display
from jinja2 import UndefinedError

from ..module_utils._base.errors import GpuFleetError, Invalid, mark_unchanged_on_error
from ..module_utils._policy.merge import merged_policy
from ..plugin_utils._actions.environment import adopt_environment, run_local_module
from ..plugin_utils._actions.host_action import HostAction
from ..plugin_utils._kubernetes.scheduler import connect
from ..plugin_utils._operator.mig_owners import turns_mig_on
from ..plugin_utils._operator.operations import Controller, run_operation
from ..plugin_utils._operator.settings import misspelt

_OPTIONS = {
    "operation": {"type": "str", "required": True, "choices": ["apply", "wait", "check_mig"]},
    "settings": {"type": "dict", "default": {}},
    "applied": {"type": "dict"},
}


class ActionModule(HostAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self.validate_argument_spec(_OPTIONS, required_if=[("operation", "wait", ["applied"])])
        adopt_environment(self)
        if arguments["operation"] == "check_mig":
            with mark_unchanged_on_error():
                connect(self.variable, self.variable("inventory_hostname")).check_mig()
            return {"changed": False}
        for warning in misspelt(self._variables) if arguments["operation"] == "apply" else []:
            Display().warning(warning)
        controller = Controller(self._helm, Display().display, self._nodes_with_mig_policy)
        result = run_operation(arguments, self.check_mode, controller)
        if not self._task.diff:
            del result["diff"]
        return result

    def _helm(self, arguments: dict[str, Any], environment: dict[str, str | None]) -> None:
        outcome = run_local_module(self, "kubernetes.core.helm", arguments, environment, self._variables)
        if outcome.get("failed"):
            raise GpuFleetError(f"Helm failed: {str(outcome.get('stderr') or outcome.get('msg')).strip()}")

    def _nodes_with_mig_policy(self) -> set[str]:
        found = set()
        for host in self._variables["groups"]["all"]:
            variables = self._variables["hostvars"][host]
            # A policy may rest on facts that this run has not gathered.
            with contextlib.suppress(AnsibleError, UndefinedError, Invalid):
                policy = merged_policy(variables.get("gpu_config_policy"), variables.get("gpu_config_host_policy"))
                if variables.get("gpu_config_state") != "absent" and turns_mig_on(policy):
                    found.add(str(variables.get("gpu_operator_node_name") or host))
        return found
