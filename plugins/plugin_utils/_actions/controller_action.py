"""The base of actions that run on the controller alone and change nothing."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Mapping

from ansible.plugins.action import ActionBase

from ...module_utils._base.errors import GpuFleetError
from ...module_utils._base.values import is_blank


class ControllerAction(ActionBase):
    _requires_connection = False

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> Mapping[str, Any]:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        try:
            return {**result, "changed": False, **self.work(self._task.args, task_vars or {})}
        except GpuFleetError as error:
            message = str(error)
        return {**result, "failed": True, "msg": message}


def plain(value: Any) -> Any:
    """A copy without Ansible's own containers, which template an item each time that it is read."""
    return json.loads(json.dumps(value, default=str))


def report_folder(given: Any) -> Path:
    """What gpufleet_report_dir names."""
    return Path("gpufleet-report" if is_blank(given) else str(given)).expanduser().absolute()
