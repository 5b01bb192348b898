"""The base of actions that run on the controller alone and change nothing."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._errors import GpuFleetError


class ControllerAction(ActionBase):
    _requires_connection = False

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        try:
            return {**result, "changed": False, **self.work(self._task.args, task_vars or {})}
        except GpuFleetError as error:
            message = str(error)
        return {**result, "failed": True, "msg": message}
