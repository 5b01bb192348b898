"""The door from Ansible to the engine, and the only node code that imports Ansible."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from ._binding import ARGUMENT, unpack
from ._engine import apply
from ._errors import GpuFleetError, Invalid
from ._nvml import DEFAULT_TIMEOUT, Driver
from ._store import stored_library_path
from ._text import is_blank, number, shown

MAX_TIMEOUT = 3600
DRIVER_OPTIONS = {"library_path": {"type": "path"}, "timeout": {"type": "raw"}}
SELECTION_OPTIONS = {name: {"type": "raw"} for name in ("gpus", "on_unsupported", "on_lost")}


class GpuModule(AnsibleModule):
    """A module that uses NVML. It has the options library_path and timeout, and supports check mode."""

    _packed_binding: str | None = None

    def __init__(self, options: dict[str, Any], **rules: Any) -> None:
        super().__init__(argument_spec={**DRIVER_OPTIONS, **options}, supports_check_mode=True, **rules)

    def _load_params(self) -> None:
        # Taken out before Ansible checks, logs or returns the arguments.
        super()._load_params()
        self._packed_binding = self.params.pop(ARGUMENT, None)

    @property
    def driver(self) -> Driver:
        raw = self.params["timeout"]
        timeout = DEFAULT_TIMEOUT if is_blank(raw) else number(raw, "s")
        if not timeout or timeout > MAX_TIMEOUT:
            raise Invalid(f"timeout {shown(raw)} is not allowed. Allowed: seconds, above 0 and up to {MAX_TIMEOUT}.")
        driver = Driver(self.params["library_path"] or stored_library_path(), timeout)
        packed = self._packed_binding
        return driver._replace(load_binding=functools.partial(unpack, packed)) if packed else driver

    def finish(self, work: Callable[[], dict[str, Any]]) -> None:
        finish(self, work)


def finish(module: AnsibleModule, work: Callable[[], dict[str, Any]]) -> None:
    """Exits with the result of `work`, or with its error as a message."""
    try:
        result = work()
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


def run_policy(options: dict[str, Any], settings: Callable[[dict[str, Any]], dict[str, Any]], **rules: Any) -> None:
    """Runs a module whose options `settings` turns into keys of a policy."""
    module = GpuModule({**SELECTION_OPTIONS, **options}, **rules)
    selection = {name: module.params[name] for name in SELECTION_OPTIONS}
    module.finish(lambda: apply({**selection, **settings(module.params)}, module.driver, module.check_mode))


def run_setting(name: str, option: str) -> None:
    run_policy({option: {"type": "raw", "required": True}}, lambda params: {name: params[option]})
