"""The CDI specification. It lists each MIG device, so it is out of date after a change of MIG."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Iterable

from .._base.edits import Edits, File
from .._base.errors import GpuFleetError
from .._base.files import read_bytes
from .._base.process import ProgramError, run_program
from .._base.store import Document
from .settings.table import MIG

if TYPE_CHECKING:
    from .types import ChangeRow

TOOLKIT_RECORD = Document("container_toolkit.json", True, runtimes=dict)
_OUTPUT = "NVIDIA_CTK_CDI_OUTPUT_FILE_PATH"
_DEFAULT_SPEC = "/var/run/cdi/nvidia.yaml"


def _environment(config: Path) -> dict[str, str]:
    """The settings of the toolkit's nvidia-cdi-refresh unit, so that it and we write the same file."""
    text = (read_bytes(config) or b"").decode("utf-8-sig", "surrogateescape")
    lines = re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=(.*)$", text)
    return {_OUTPUT: _DEFAULT_SPEC, **{name: value.strip().strip("\"'") for name, value in lines}}


def spec_path(config: Path) -> Path:
    return Path(_environment(config)[_OUTPUT])


def generate_spec(config: Path) -> bytes:
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as stage:
        staged = Path(stage, spec_path(config).name)  # Its ending chooses the format.
        try:
            run_program(["nvidia-ctk", "cdi", "generate", f"--output={staged}"], env=_environment(config), seconds=300)
        except ProgramError as error:
            raise GpuFleetError(f"CDI needs a working NVIDIA driver. {error}") from error
        return staged.read_bytes()


def refresh_cdi(only_if_missing: bool = False) -> None:
    """Writes the file again, if the role container_toolkit keeps one."""
    memo = (TOOLKIT_RECORD.load() or {}).get("runtimes", {}).get("cdi")
    if not memo:
        return
    config = Path(memo["config"])
    if not (only_if_missing and spec_path(config).exists()):
        Edits({spec_path(config): File(generate_spec(config))}).apply()


def refresh_cdi_after(changes: Iterable[ChangeRow], or_if_missing: bool = False) -> list[str]:
    """The changes stand whatever comes of this, so what went wrong is returned and not raised."""
    repartitioned = any(change["setting"] == MIG.name for change in changes)
    try:
        if repartitioned or or_if_missing:
            refresh_cdi(only_if_missing=not repartitioned)
    except GpuFleetError as error:
        return [f"The CDI specification is not up to date, so containers may not find their GPUs. {error}"]
    return []
