from __future__ import annotations

import os
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuFleetError
from ..module_utils._base.values import is_blank
from ..plugin_utils._awx.client import Client
from ..plugin_utils._awx.load import AwxConfig, load
from ..plugin_utils._awx.objects import Objects

_PARTLY_LOADED = "What was loaded stays, and another run goes on from there."


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(AwxConfig._fields)
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        changes: list[str] = []
        try:
            objects = Objects(Client(os.environ), bool(self._task.check_mode))
            changes = objects.changes
            load(objects, _config(self._task.args))
        except GpuFleetError as error:
            error.unchanged = not changes
            result.update(failed=True, msg=f"{error} {_PARTLY_LOADED}" if changes else str(error))
        return {**result, "changed": bool(changes), "changes": changes}


def _config(args: dict[str, Any]) -> AwxConfig:
    given = {name: value for name, value in args.items() if not is_blank(value)}
    names = given.pop("credentials", [])
    names = names if isinstance(names, list) else str(names).split(",")
    credentials = tuple(str(name).strip() for name in names if not is_blank(name))
    return AwxConfig(credentials=credentials, **{name: str(value).strip() for name, value in given.items()})
