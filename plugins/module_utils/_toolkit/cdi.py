"""The CDI specification. It is the file that the toolkit's own nvidia-cdi-refresh units keep current."""

from __future__ import annotations

from pathlib import Path

from .._policy.cdi import generate_spec, spec_path
from .files import Texts
from .runtime import Desired, Runtime

REFRESH_UNITS = ("nvidia-cdi-refresh.path", "nvidia-cdi-refresh.service")


class Cdi(Runtime):
    name = "cdi"
    program = "nvidia-ctk"
    unit = None
    installed = True  # It needs nothing but the toolkit.

    def examine(self) -> None:
        spec_path(self.path)

    def plan(self, desired: Desired, stage: Path) -> Texts:
        return {spec_path(self.path): generate_spec(self.path).decode()}

    def undo(self) -> Texts:
        return {spec_path(self.path): None}
