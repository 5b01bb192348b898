"""All of the gpu_config role in one call: the policy, the units, and whether the gpufleet command is current."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from .._nvml.session import NvmlOptions
from .boot_units import UnitOptions, install_units
from .installed import Command, is_installed
from .stored import Applied, ApplyOptions, apply_and_store


class Desired(NamedTuple):
    apply: ApplyOptions
    units: UnitOptions
    # None installs nothing.
    command: Command | None

    def to_json(self) -> dict[str, Any]:
        return {name: part and part._asdict() for name, part in self._asdict().items()}

    @classmethod
    def from_json(cls, parts: Mapping[str, Any]) -> Desired:
        command = parts["command"] and Command(**parts["command"])
        return cls(ApplyOptions(**parts["apply"]), UnitOptions(**parts["units"]), command)


class Converged(NamedTuple):
    applied: Applied
    # The units wait for the command, so the caller has to send that and call again.
    needs_command: bool = False
    units_changed: bool = False
    units_diff: tuple[dict[str, str], ...] = ()


def converge(desired: Desired, nvml_options: NvmlOptions, check: bool) -> Converged:
    needs_command = desired.command is not None and not is_installed(desired.command)
    applied = apply_and_store(desired.apply, nvml_options, check)
    only_planned = check or desired.apply.plan_only
    if desired.command is None or applied.disruptive:
        return Converged(applied)
    if needs_command and not only_planned:
        return Converged(applied, needs_command)
    units = install_units(desired.units, applied.policy, only_planned)
    return Converged(applied, needs_command, units["changed"], tuple(units["diff"]))
