from __future__ import annotations

import os
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._errors import GpuFleetError
from ..module_utils._text import is_blank
from ..plugin_utils._awx.client import Client
from ..plugin_utils._awx.load import Site, load
from ..plugin_utils._awx.objects import Objects


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(Site._fields)
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        changes: list[str] = []
        try:
            objects = Objects(Client(os.environ), bool(self._task.check_mode))
            changes = objects.changes
            load(objects, _site(self._task.args))
        except GpuFleetError as error:
            state = "What was loaded stays, and another run goes on from there." if changes else "Nothing was changed."
            result.update(failed=True, msg=f"{error} {state}")
        return {**result, "changed": bool(changes), "changes": changes}


def _site(args: dict[str, Any]) -> Site:
    given = {name: value for name, value in args.items() if not is_blank(value)}
    names = given.pop("credentials", [])
    names = names if isinstance(names, list) else str(names).split(",")
    credentials = tuple(str(name).strip() for name in names if not is_blank(name))
    return Site(credentials=credentials, **{name: str(value).strip() for name, value in given.items()})
