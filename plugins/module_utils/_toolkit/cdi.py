"""The CDI specification. It is the file that the toolkit's own nvidia-cdi-refresh units keep current."""

from __future__ import annotations

import re
from pathlib import Path

from .._errors import GpuFleetError
from .._program import run_program
from .files import Texts, read_text
from .runtime import Runtime, Wish

OUTPUT = "NVIDIA_CTK_CDI_OUTPUT_FILE_PATH"
DEFAULT_SPEC = "/var/run/cdi/nvidia.yaml"
REFRESH_UNITS = ("nvidia-cdi-refresh.path", "nvidia-cdi-refresh.service")


class Cdi(Runtime):
    name = "cdi"
    program = "nvidia-ctk"
    unit = None
    installed = True  # It needs nothing but the toolkit.

    def examine(self) -> None:
        self._environment()

    def plan(self, wish: Wish, stage: Path) -> Texts:
        environment = self._environment()
        spec = Path(environment[OUTPUT])
        staged = stage / spec.name
        try:
            run_program([self.program, "cdi", "generate", f"--output={staged}"], env=environment, seconds=300)
        except GpuFleetError as error:
            raise GpuFleetError(f"CDI needs a working NVIDIA driver. {error}") from error
        return {spec: read_text(staged)}

    def undo(self) -> Texts:
        return {Path(self._environment()[OUTPUT]): None}

    def _environment(self) -> dict[str, str]:
        """The refresh unit's settings, so that it and we write the same file."""
        lines = re.findall(r"(?m)^\ufeff?[ \t]*(\w+)[ \t]*=(.*)$", read_text(Path(self.memo["config"])) or "")
        return {OUTPUT: DEFAULT_SPEC, **{name: value.strip().strip("\"'") for name, value in lines}}
