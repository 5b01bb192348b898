"""The task's `environment`, for work done inside an action. ActionBase has only private ways to it."""

from __future__ import annotations

import os
from typing import Any, Mapping

from ansible.plugins.action import ActionBase


def adopt_environment(action: ActionBase) -> None:
    """It may hold a proxy or a login. This process ends with the task."""
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)
    os.environ.update({name: str(value) for name, value in environment.items()})


def run_local_module(
    action: ActionBase, name: str, arguments: dict[str, Any], changes: Mapping[str, str | None], task_vars: Any
) -> dict[str, Any]:
    """Runs a module over a local connection, in the adopted environment with these changes. None unsets a variable."""
    for variable in changes:
        os.environ.pop(variable, None)
    action._task.environment = [{variable: value for variable, value in changes.items() if value is not None}]
    result = action._execute_module(name, arguments, task_vars=task_vars)
    action._remove_tmp_path(action._connection._shell.tmpdir)
    return result
