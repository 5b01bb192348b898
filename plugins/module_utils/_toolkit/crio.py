"""CRI-O. It merges its main file and then every file of its drop-in folder, in the order of their names."""

from __future__ import annotations

import functools
from pathlib import Path

from .._errors import Invalid
from .._program import run_program
from . import toml
from .files import HEADER, Texts
from .runtime import NAME, Runtime, Wish

DEFAULT = ("crio", "runtime", "default_runtime")
RUNTIME = ("crio", "runtime", "runtimes", NAME)


class Crio(Runtime):
    name = "crio"
    program = "crio"
    unit = "crio.service"

    @property
    def _drop_in(self) -> Path:
        return Path(self.memo["drop_in"])

    def examine(self) -> None:
        self.refuse_operator(toml.get(self._merged(self._drop_in), *RUNTIME, "runtime_path"))

    def plan(self, wish: Wish, stage: Path) -> Texts:
        was_default = toml.get(self._merged(self._drop_in), *DEFAULT) == NAME
        default = was_default if wish.default is None else wish.default
        source, staged = stage / "crio.conf", stage / "crio.conf.d" / self._drop_in.name
        # nvidia-ctk reads one file, and copies the default runtime's options from it.
        source.write_text(toml.dumps(self._merged(None)), encoding="utf-8")
        self.configure(source, f"--drop-in-config={staged}", default=default)

        result = self._merged(staged)
        kept = toml.get(result, *RUNTIME, "runtime_path") == toml.get(toml.load(staged).table, *RUNTIME, "runtime_path")
        if not kept or (toml.get(result, *DEFAULT) == NAME) != default:
            raise Invalid(
                f"Another of CRI-O's files overrides default_runtime or the runtime {NAME} of {self._drop_in}. "
                "Change it there, or give container_toolkit_crio_drop_in a name that sorts last."
            )
        run_program([self.program, f"--config={source}", f"--config-dir={staged.parent}", "config"])
        return {self._drop_in: HEADER + staged.read_text(encoding="utf-8")}

    def undo(self) -> Texts:
        return {self._drop_in: None}

    def _merged(self, ours: Path | None) -> toml.Table:
        """The whole configuration, with `ours` in the place of the drop-in."""
        found = {file for file in self._drop_in.parent.rglob("*") if file.is_file()}
        names = sorted(file for file in {*found, self._drop_in} if str(file) not in self.memo.get("replaced", ()))
        files = [Path(self.memo["config"]), *(ours if file == self._drop_in else file for file in names)]
        return functools.reduce(toml.merged, (toml.load(file).table for file in files if file), {})
