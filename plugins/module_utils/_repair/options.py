"""How a node is to be repaired, as the controller has read it from the host's variables."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from .ladder import Limits


class RepairOptions(NamedTuple):
    health: Mapping[str, Any] = {}
    limits: Limits = Limits()
    # The node's hooks drain on a warning, so they would drain it again if it returned with one.
    fails_on_warning: bool = False
    # What to pass besides health, and the tests that had failed. Empty for nothing more.
    level: str = "quick"
    reset_ok: bool = False
    reboot_ok: bool = False
    # Nothing empties this node, and nobody has said that its processes may be lost.
    only_idle: bool = False
    # Where the GPU Operator's driver container has its files, if it brings the driver.
    driver_root: str = ""

    @classmethod
    def from_json(cls, parts: Mapping[str, Any]) -> RepairOptions:
        return cls(**{**parts, "limits": Limits(*parts["limits"])})
