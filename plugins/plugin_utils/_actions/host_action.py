"""The base of actions that read a host's variables themselves, and may call several modules on it."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Mapping

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ...module_utils._base.errors import GpuFleetError


class ModuleFailed(GpuFleetError):
    """Its result is the module's."""


class HostAction(ActionBase):
    _supports_check_mode = True

    _variables: dict[str, Any]

    def work(self, arguments: dict[str, Any]) -> Mapping[str, Any]:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        self._variables = task_vars or {}
        try:
            result.update(self.work(self._plain(self._task.args)))
        except GpuFleetError as error:
            result.update(error.result, failed=True, msg=str(error))
        finally:
            with contextlib.suppress(AnsibleConnectionFailure):  # The result says that the host has gone.
                self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    def variable(self, name: str) -> Any:
        """None for one that is not set, or is omitted."""
        values = self._plain(self._templar.template([self._variables.get(name)]))
        return values[0] if values else None

    def call(self, module: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        name = f"gpufleet.nvidia.{module}"
        result: dict[str, Any] = self._execute_module(name, dict(arguments), task_vars=self._variables)
        result.pop("invocation", None)
        if result.pop("failed", False):
            raise ModuleFailed(result.pop("msg", f"{module} failed."), **result)
        return result

    def _plain(self, value: Any) -> Any:
        """Without Ansible's own types, and without the placeholder that core 2.18 and older leave for `omit`."""
        omit = self._variables.get("omit")

        def drop_omitted(mapping: dict[str, Any]) -> dict[str, Any]:
            return {key: item for key, item in mapping.items() if not (isinstance(omit, str) and item == omit)}

        wrapped = json.loads(json.dumps(value, default=str), object_hook=drop_omitted)
        return [item for item in wrapped if omit is None or item != omit] if isinstance(wrapped, list) else wrapped
