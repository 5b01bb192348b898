"""The modules that apply a policy, or one setting of it."""

from __future__ import annotations

from typing import Any, Callable

from .._policy.apply import apply
from .gpu_module import GpuModule

SELECTION_OPTIONS = {name: {"type": "raw"} for name in ("gpus", "on_unsupported", "on_lost")}


def run_policy(options: dict[str, Any], settings: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Runs a module whose options `settings` turns into keys of a policy."""
    module = GpuModule({**SELECTION_OPTIONS, **options})
    selection = {name: module.params[name] for name in SELECTION_OPTIONS}
    module.finish(lambda: apply({**selection, **settings(module.params)}, module.nvml_options, module.check_mode))


def run_setting(name: str, option: str) -> None:
    run_policy({option: {"type": "raw", "required": True}}, lambda params: {name: params[option]})
