"""containerd. The result is judged by what `containerd config dump` makes of it, before and after."""

from __future__ import annotations

import re
from pathlib import Path

from .._errors import Invalid
from .._program import run_program
from . import imports, toml
from .files import HEADER, Texts, read_text
from .runtime import NAME, Runtime, Wish
from .toml import Key, Table

CRI_V2 = "io.containerd.grpc.v1.cri"
CRI_V3 = "io.containerd.cri.v1.runtime"
DEFAULT = ("containerd", "default_runtime_name")
RUNTIMES = ("containerd", "runtimes")
BINARY = ("options", "BinaryName")
SHOWN_KEYS = 5


class Containerd(Runtime):
    name = "containerd"
    program = "containerd"
    unit = "containerd.service"
    _planned: Table | None = None

    @property
    def _path(self) -> Path:
        return Path(self.memo["config"])

    @property
    def _drop_in(self) -> Path:
        return Path(self.memo["drop_in"])

    def examine(self) -> None:
        if self._path.suffix == ".tmpl":
            raise Invalid(f"{self._path} is a template of k3s or RKE2. They find the toolkit by themselves.")
        document = toml.load(self._path)
        main = document.table
        if {"cri", CRI_V2, CRI_V3} & set(map(str, main.get("disabled_plugins") or ())):
            raise Invalid(
                f"disabled_plugins in {self._path} turns CRI off, so containerd has no use for a runtime. "
                "Under Docker, list only docker in container_toolkit_runtimes."
            )
        if main and not (isinstance(main.get("version"), int) and main["version"] >= 2):
            raise Invalid(f"{self._path} has no `version = 2` or later, which a drop-in needs. Migrate it first.")
        for file in imports.resolve(document, self._path):
            if file != self._drop_in and not file.exists():  # The dump would stop there without a word.
                raise Invalid(f"{self._path} imports {file}, which does not exist.")
        self.refuse_operator(toml.get(_cri(self._dump(self._path)), *RUNTIMES, NAME, *BINARY))

    def plan(self, wish: Wish, stage: Path) -> Texts:
        current = self._dump(self._path)
        main = self._main(current["version"])
        files = imports.resolve(main, self._path, [self._drop_in])
        files = [file for file in files if file == self._drop_in or str(file) not in self.memo.get("replaced", ())]
        site = [file for file in files if file != self._drop_in]
        baseline = self._dump_with(main, site, stage)

        was_default = toml.get(_cri(current), *DEFAULT) == NAME
        default = was_default if wish.default is None else wish.default
        cdi = wish.cdi or bool(_cri(current).get("enable_cdi") and not _cri(baseline).get("enable_cdi"))
        source, staged = stage / "source.toml", stage / "drop-in.toml"
        source.write_text(toml.dumps(self._source(main, site, baseline)), encoding="utf-8")
        self.configure(source, f"--drop-in-config={staged}", default=default, cdi=cdi)

        result = self._dump_with(main, [staged if file == self._drop_in else file for file in files], stage)
        self._check_runtime(result, default, later=files[files.index(self._drop_in) + 1 :])
        self._check_kept(baseline, result)
        if not (read_text(self._drop_in) or HEADER).startswith(HEADER):
            self._check_adopted(current, result)
        self._planned = result
        return {self._drop_in: HEADER + staged.read_text(encoding="utf-8"), self._path: main.text}

    def confirm(self) -> None:
        if self._planned and _settings(self._dump(self._path)) != _settings(self._planned):
            raise Invalid(f"containerd reads {self._path} differently from its staged copy. Look at its imports.")

    def undo(self) -> Texts:
        main = toml.load(self._path)
        text = imports.removed(main, imports.own_entry(self._drop_in), self.memo.get("added_imports", False))
        if self.memo.get("created") and re.fullmatch(r"version = \d+\n", text):
            return {self._path: None, self._drop_in: None}
        if str(self._drop_in) in imports.patterns(toml.Document(text, self._path), self._path):
            # The site imports it by name, and containerd would not start without it.
            return {self._drop_in: f"version = {main.table.get('version', 2)}\n"}
        return {**({self._path: text} if text != main.text else {}), self._drop_in: None}

    def _main(self, newest_version: int) -> toml.Document:
        """The main file as it will be: importing our drop-in, and no earlier one of ours."""
        main = toml.load(self._path)
        self.memo.setdefault("created", not self._path.exists())
        self.memo.setdefault("added_imports", "imports" not in main.table)
        if not main.table:
            main = toml.Document(f"version = {newest_version}\n{main.text}", self._path)
        for old in self.memo.get("replaced", ()):
            text = imports.removed(main, imports.own_entry(Path(old)), whole_statement=False)
            main = toml.Document(text, self._path)
        if self._drop_in in imports.resolve(main, self._path, [self._drop_in]):
            return main
        return toml.Document(imports.added(main, imports.own_entry(self._drop_in)), self._path)

    def _source(self, main: toml.Document, site: list[Path], baseline: Table) -> Table:
        """The site's CRI settings in one file. nvidia-ctk copies them into the drop-in, and follows no imports."""
        version = main.table["version"]
        plugin = CRI_V2 if version == 2 else CRI_V3
        replaces = baseline["version"] == 2  # containerd 1 takes a plugin's table whole from the last file.
        table: Table = {}
        for document in (main, *map(toml.load, site)):
            found = toml.get(document.table, "plugins", plugin)
            if found is not None:
                table = found if replaces else toml.merged(table, found)
        # In containerd 1, naming any runtime takes the built-in runc away.
        for name, runtime in (toml.get(_cri(baseline), *RUNTIMES) or {}).items():
            if toml.get(table, *RUNTIMES, name) is None:
                built_in = {key: value for key, value in runtime.items() if value and key != "options"}
                table = toml.merged(table, {"containerd": {"runtimes": {name: built_in}}})
        return {"version": version, "plugins": {plugin: table}}

    def _check_runtime(self, result: Table, default: bool, later: list[Path]) -> None:
        cri = _cri(result)
        is_default = toml.get(cri, *DEFAULT) == NAME
        if toml.get(cri, *RUNTIMES, NAME, *BINARY) and is_default == default:
            return
        if is_default and not default:
            raise Invalid(f"{self._path} or a file that it imports makes {NAME} the default runtime. Change it there.")
        culprits = [str(file) for file in later if _cri(toml.load(file).table)] or ["a file that it imports later"]
        raise Invalid(
            f"containerd would lose what {self._drop_in} sets, because {', '.join(culprits)} replaces it. "
            "Give container_toolkit_containerd_drop_in a path that is imported last."
        )

    def _check_kept(self, baseline: Table, result: Table) -> None:
        if changed := _differences(baseline, result):
            raise Invalid(f"The drop-in for containerd would change the site's settings: {_listed(changed)}.")
        name = toml.get(_cri(baseline), *DEFAULT)
        model, ours = (
            toml.flat(toml.get(_cri(result), *RUNTIMES, runtime, "options") or {})
            for runtime in ("runc" if str(name).startswith(NAME) else name, NAME)
        )
        missing = [key for key in model if key != BINARY[1:] and ours.get(key) != model[key]]
        if missing:
            raise Invalid(f"containerd's runtime {NAME} would lack options of the default one: {_listed(missing)}.")

    def _check_adopted(self, current: Table, result: Table) -> None:
        held = toml.flat(current)
        lost = [key for key in _differences(current, result) if key in held]
        if lost:
            raise Invalid(
                f"{self._drop_in} was not written by this role, and replacing it would change {_listed(lost)}. "
                f"Move what should stay to {self._path}, and remove the drop-in."
            )

    def _dump_with(self, main: toml.Document, files: list[Path], stage: Path) -> Table:
        staged = stage / "config.toml"
        staged.write_text(imports.replaced(main, [str(file) for file in files]), encoding="utf-8")
        return self._dump(staged)

    def _dump(self, config: Path) -> Table:
        command = ["--config", config, "config", "dump"] if config.exists() else ["config", "default"]
        return toml.Document(run_program([self.program, *command]), "The output of containerd config dump").table


def _cri(config: Table) -> Table:
    return toml.get(config, "plugins", CRI_V3) or toml.get(config, "plugins", CRI_V2) or {}


def _settings(config: Table) -> dict[Key, object]:
    return {key: value for key, value in toml.flat(config).items() if key != ("imports",)}


def _differences(before: Table, after: Table) -> list[Key]:
    """The keys that differ, apart from those that the role is there to set."""
    old, new = _settings(before), _settings(after)
    return sorted(
        key
        for key in {*old, *new}
        if old.get(key) != new.get(key) and key[2:] not in (DEFAULT, ("enable_cdi",)) and key[2:5] != (*RUNTIMES, NAME)
    )


def _listed(keys: list[Key]) -> str:
    more = f" and {len(keys) - SHOWN_KEYS} more" if len(keys) > SHOWN_KEYS else ""
    return ", ".join(map(toml.dotted, keys[:SHOWN_KEYS])) + more
