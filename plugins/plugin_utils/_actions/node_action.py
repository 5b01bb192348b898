"""The base of actions that run a module on the node, and send something large along with it."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ...module_utils._base.payload import PAYLOAD_OPTION


class NodeAction(ActionBase):
    """Runs the module of the task's name."""

    _supports_check_mode = True
    _supports_async = True

    payload: str | None = None

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        background = bool(self._task.async_val) and not getattr(self._connection, "has_native_async", False)
        arguments = {**self._task.args, PAYLOAD_OPTION: self.payload}
        result.update(self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=background))
        if not background:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result
