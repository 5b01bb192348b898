"""CRI-O. It merges its main file and then every file of its drop-in folder, in the order of their names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._base.errors import Invalid
from .._base.process import run_program
from . import toml
from .drop_in import DropInRuntime
from .files import Texts
from .runtime import NAME, Desired, Usage
from .toml import Key, Table

DEFAULT = ("crio", "runtime", "default_runtime")
RUNTIMES = ("crio", "runtime", "runtimes")
RUNTIME = (*RUNTIMES, NAME)
BINARY = "runtime_path"


class Crio(DropInRuntime):
    name = "crio"
    program = "crio"
    unit = "crio.service"

    def examine(self) -> None:
        self.refuse_operator(toml.get(self._merged({}), *RUNTIME, BINARY))

    def plan(self, desired: Desired, stage: Path) -> Texts:
        current, adopted = self._merged({}), self.adopted()
        default = toml.get(current, *DEFAULT) == NAME if desired.default is None else desired.default
        gone: Texts = dict.fromkeys(map(Path, self.memo.get("replaced", ())))
        site = self._merged({**gone, self.drop_in: toml.dumps(adopted)})
        source, staged = stage / "crio.conf", stage / "crio.conf.d" / self.drop_in.name
        # nvidia-ctk reads one file, and copies the default runtime's options from it.
        source.write_text(toml.dumps(site), encoding="utf-8")
        self.configure(source, f"--drop-in-config={staged}")

        ours: dict[Key, Any] = {}
        runtime = toml.get(site, *RUNTIME) or {}
        if not toml.get(runtime, BINARY):
            made = toml.get(toml.load(staged).table, *RUNTIME)
            # It is a copy of the default runtime, which may spell nvidia-ctk's two keys in another letter case.
            for key, value in {BINARY: made[BINARY], "runtime_type": made["runtime_type"], **runtime}.items():
                made = toml.put(made, (key,), value) if value != "" else made
            ours[RUNTIME] = runtime = made
        if default != (toml.get(site, *DEFAULT) == NAME):
            ours[DEFAULT] = NAME if default else None
        text = self.drop_in_text(adopted, ours)

        result = self._merged({**gone, self.drop_in: text})
        if toml.get(result, *RUNTIME) != runtime or (toml.get(result, *DEFAULT) == NAME) != default:
            raise Invalid(
                f"Another of CRI-O's files overrides default_runtime or the runtime {NAME} of {self.drop_in}. "
                "Change it there, or give container_toolkit_crio_drop_in a name that sorts last."
            )
        if toml.flat(result) == toml.flat(current) and not gone:
            return {}
        staged.write_text(text, encoding="utf-8")
        run_program([self.program, f"--config={source}", f"--config-dir={staged.parent}", "config"])
        return {self.drop_in: text}

    def undo(self) -> Texts:
        return self.undo_drop_in()

    def usage(self, planned: Texts) -> Usage:
        config = self._merged(planned)
        return Usage(bool(toml.get(config, *RUNTIME)), toml.get(config, *DEFAULT) == NAME)

    def _merged(self, planned: Texts) -> Table:
        """The whole configuration, with the planned files. A runtime is taken whole from the last file that has it."""
        found = {file for file in self.drop_in.parent.rglob("*") if file.is_file()}
        config: Table = {}
        for file in (self.path, *sorted({*found, self.drop_in})):
            table = toml.load(file, planned).table
            config = toml.merged(config, table)
            for name, runtime in (toml.get(table, *RUNTIMES) or {}).items():
                config = toml.put(config, (*RUNTIMES, name), runtime)
            if default := toml.get(table, *DEFAULT):
                config = toml.put(config, DEFAULT, default)
        return config
