"""The door from Ansible to the engine, and the only node code that imports Ansible."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from . import _compile_once  # noqa: F401
from ._binding import ARGUMENT, unpack
from ._engine import apply
from ._errors import GpuFleetError
from ._nvml import Driver, parse_timeout
from ._store import stored_library_path

DRIVER_OPTIONS = {"library_path": {"type": "path"}, "timeout": {"type": "raw"}}
SELECTION_OPTIONS = {name: {"type": "raw"} for name in ("gpus", "on_unsupported", "on_lost")}


class CarriedModule(AnsibleModule):
    """A module whose action plugin sends something large along: its `cargo`."""

    cargo: Any = None

    def _load_params(self) -> None:
        # Taken out before Ansible checks, logs or returns the arguments.
        super()._load_params()
        self.cargo = self.params.pop(ARGUMENT, None)


class GpuModule(CarriedModule):
    """A module that uses NVML. It has the options library_path and timeout, and supports check mode."""

    def __init__(self, options: dict[str, Any], **rules: Any) -> None:
        super().__init__(argument_spec={**DRIVER_OPTIONS, **options}, supports_check_mode=True, **rules)

    @property
    def driver(self) -> Driver:
        driver = Driver(self.params["library_path"] or stored_library_path(), parse_timeout(self.params["timeout"]))
        return driver._replace(load_binding=functools.partial(unpack, self.cargo)) if self.cargo else driver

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


def run_policy(options: dict[str, Any], settings: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Runs a module whose options `settings` turns into keys of a policy."""
    module = GpuModule({**SELECTION_OPTIONS, **options})
    selection = {name: module.params[name] for name in SELECTION_OPTIONS}
    module.finish(lambda: apply({**selection, **settings(module.params)}, module.driver, module.check_mode))


def run_setting(name: str, option: str) -> None:
    run_policy({option: {"type": "raw", "required": True}}, lambda params: {name: params[option]})
