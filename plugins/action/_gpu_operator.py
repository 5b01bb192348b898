"""Runs a step of the gpu_operator role on the controller."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import GpuFleetError
from ..plugin_utils._operator.settings import misspelt
from ..plugin_utils._operator.steps import run_step

_OPTIONS = {
    "step": {"type": "str", "required": True, "choices": ["apply", "wait", "drain", "resume", "check_mig"]},
    "settings": {"type": "dict", "default": {}},
    "applied": {"type": "dict"},
    "plan": {"type": "dict"},
}


class ActionModule(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        _, given = self.validate_argument_spec(_OPTIONS, required_if=[("step", "wait", ["applied"])])
        # Plain values: Ansible's own kinds of text and mapping cannot be written as YAML.
        arguments = json.loads(json.dumps(given, default=str))
        # The play's `environment` may hold a proxy or a login. This process ends with the task.
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        os.environ.update({name: str(value) for name, value in environment.items()})

        def helm(module_args: dict[str, Any], variables: dict[str, str]) -> None:
            self._task.environment = [variables]  # The rest is inherited.
            outcome = self._execute_module("kubernetes.core.helm", module_args, task_vars=task_vars)
            self._remove_tmp_path(self._connection._shell.tmpdir)
            if outcome.get("failed"):
                said = str(outcome.get("stderr") or outcome.get("msg")).strip()
                advice = " The role needs kubernetes.core 6.6.0 or newer." * ("Unsupported parameters" in said)
                raise GpuFleetError(f"Helm failed: {said}{advice}")

        for warning in misspelt(task_vars or {}) if arguments["step"] == "apply" else []:
            Display().warning(warning)
        result.update(run_step(arguments, bool(self._task.check_mode), helm))
        if not self._task.diff:
            del result["diff"]
        return result
