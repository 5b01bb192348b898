"""What every container runtime has in common."""

from __future__ import annotations

import abc
import shutil
from pathlib import Path
from typing import NamedTuple

from .._base.errors import Invalid
from .._base.process import run_program
from .files import Texts
from .originals import Memo

NAME = "nvidia"
OPERATOR_DIRECTORY = "/usr/local/nvidia/"


class Desired(NamedTuple):
    """`default` says whether nvidia is the default runtime. None leaves that as it is."""

    default: bool | None
    cdi: bool


class Usage(NamedTuple):
    """Whether a configuration has a runtime nvidia, and whether it names that as its default."""

    defined: bool
    default: bool


class Runtime(abc.ABC):
    """Plans the changes to one runtime's files. It writes only below `stage`."""

    name: str
    program: str
    unit: str | None

    def __init__(self, memo: Memo) -> None:
        self.memo = memo

    @property
    def path(self) -> Path:
        return Path(self.memo["config"])

    @property
    def installed(self) -> bool:
        return shutil.which(self.program) is not None

    @abc.abstractmethod
    def examine(self) -> None:
        """Raises if the site's configuration cannot take the runtime. Needs no nvidia-ctk."""

    @abc.abstractmethod
    def plan(self, desired: Desired, stage: Path) -> Texts:
        """The files as they should be, checked as far as that can be done before they are in place."""

    @abc.abstractmethod
    def undo(self) -> Texts:
        """The files as they were before `plan`, or where someone has edited one since, without what `plan` added."""

    def usage(self, planned: Texts) -> Usage:
        """Once the planned files are in place."""
        return Usage(False, False)

    def confirm(self) -> None:  # noqa: B027
        """Raises if the files, now in place, do not have the planned effect."""

    def configure(self, config: Path, *flags: str) -> None:
        run_program(["nvidia-ctk", "runtime", "configure", f"--runtime={self.name}", f"--config={config}", *flags])

    def refuse_operator(self, binary: object) -> None:
        if str(binary).startswith(OPERATOR_DIRECTORY):
            raise Invalid(
                f"The GPU Operator manages {self.name} on this host: its runtime {NAME} is {binary}. "
                "Leave the host out, or turn the operator's toolkit off first."
            )
