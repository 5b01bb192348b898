"""How every module of ours ends."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from ansible.module_utils.basic import AnsibleModule

from .._base.errors import GpuFleetError


def finish(module: AnsibleModule, work: Callable[[], Mapping[str, Any]]) -> None:
    """Exits with the result of `work`, or with its error as a message."""
    try:
        result = dict(work())
    except GpuFleetError as error:
        result = {**error.result, "failed": True, "msg": str(error)}
    # Outside the except clause, where Ansible would attach a traceback.
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if not (module._diff and result.get("changed")):
        result.pop("diff", None)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
