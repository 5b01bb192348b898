"""containerd. The result is judged by what `containerd config dump` makes of it, before and after."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any

from .._base.errors import Invalid
from .._base.process import run_program
from . import imports, originals, toml
from .drop_in import DropInRuntime
from .files import Texts
from .runtime import NAME, Desired, Usage
from .toml import Key, Table

CRI_V2 = "io.containerd.grpc.v1.cri"
CRI_V3 = "io.containerd.cri.v1.runtime"
DEFAULT = ("containerd", "default_runtime_name")
RUNTIMES = ("containerd", "runtimes")
RUNTIME = (*RUNTIMES, NAME)
CDI = ("enable_cdi",)
BINARY = ("options", "BinaryName")
SHOWN_KEYS = 5


class Containerd(DropInRuntime):
    name = "containerd"
    program = "containerd"
    unit = "containerd.service"
    _planned: Table | None = None

    def examine(self) -> None:
        if self.path.suffix == ".tmpl":
            raise Invalid(f"{self.path} is a template of k3s or RKE2. They find the toolkit by themselves.")
        document = toml.load(self.path)
        main = document.table
        if {"cri", CRI_V2, CRI_V3} & set(map(str, toml.get(main, "disabled_plugins") or ())):
            raise Invalid(
                f"disabled_plugins in {self.path} turns CRI off, so containerd has no use for a runtime. "
                "Under Docker, list only docker in container_toolkit_runtimes."
            )
        version = toml.get(main, "version")
        if main and not (isinstance(version, int) and version >= 2):
            raise Invalid(f"{self.path} has no `version = 2` or later, which a drop-in needs. Migrate it first.")
        for file in imports.resolve(document, self.path):
            if file != self.drop_in and not file.exists():  # The dump would stop there without a word.
                raise Invalid(f"{self.path} imports {file}, which does not exist.")
        self.refuse_operator(toml.get(_cri(self._dump(self.path)), *RUNTIME, *BINARY))

    def plan(self, desired: Desired, stage: Path) -> Texts:
        current, moved = self._dump(self.path), self.memo.get("replaced", ())
        now = _cri(current)
        was_default = toml.get(now, *DEFAULT) == NAME
        default = was_default if desired.default is None else desired.default
        lacks = not toml.get(now, *RUNTIME, *BINARY) or (desired.cdi and not toml.get(now, *CDI))
        if not (lacks or default != was_default or self.has_ours or moved):
            return {}  # The site has all that is asked for.

        main = self._main(current["version"])
        files = imports.resolve(main, self.path, [self.drop_in])
        files = [file for file in files if file == self.drop_in or str(file) not in moved]
        others = [file for file in files if file != self.drop_in]
        baseline = self._dump_with(main, others, stage)
        site, cri = self._source(main, others, baseline)
        adopted = _cri(self.adopted())
        for key in (RUNTIME, DEFAULT, CDI):
            if toml.get(adopted, *key) is not None:
                site = toml.put(site, cri + key, toml.get(adopted, *key))

        ours = self._runtime(site, stage)
        if default != (toml.get(site, *cri, *DEFAULT) == NAME):
            ours[DEFAULT] = NAME if default else "runc"
        if desired.cdi or (toml.get(now, *CDI) and not toml.get(_cri(baseline), *CDI)):
            ours[CDI] = True
        staged, text = stage / "drop-in.toml", self.drop_in_text(site, {cri + key: ours[key] for key in ours})
        staged.write_text(text, encoding="utf-8")

        result = self._dump_with(main, [staged if file == self.drop_in else file for file in files], stage)
        self._check_runtime(result, default, later=files[files.index(self.drop_in) + 1 :])
        self._check_kept(baseline, result, adopted=bool(toml.get(adopted, *RUNTIME)))
        if RUNTIME in ours:
            self._check_inherited(baseline, result)
        if self.drop_in.exists() and not self.has_ours:
            self._check_adopted(current, result)
        if _settings(result) == _settings(current) and not moved:
            return {}
        self._planned = result
        return {self.drop_in: text, self.path: main.text}

    def confirm(self) -> None:
        if self._planned and _settings(self._dump(self.path)) != _settings(self._planned):
            raise Invalid(f"containerd reads {self.path} differently from its staged copy. Look at its imports.")

    def undo(self) -> Texts:
        texts, restored = self.undo_drop_in(), originals.restored(self.memo)
        if self.drop_in.exists() and (originals.edited(self.memo, self.drop_in) or not self.has_ours):
            return texts  # The file is the site's by now, and needs its import.
        main = toml.load(self.path)
        if self.path in restored:
            texts[self.path] = restored[self.path]
        else:
            text = imports.removed(main, imports.own_entry(self.drop_in), self.memo.get("added_imports", False))
            if text != main.text:
                is_ours = self.memo.get("created") and re.fullmatch(r"version = \d+\n", text)
                texts[self.path] = None if is_ours else text
        named = str(self.drop_in) in imports.patterns(toml.load(self.path, texts), self.path)
        if named and self.has_ours and not texts[self.drop_in]:  # containerd would not start without it.
            texts[self.drop_in] = f"version = {toml.get(main.table, 'version') or 2}\n"
        return texts

    def usage(self, planned: Texts) -> Usage:
        main = toml.load(self.path, planned)
        tables = [main.table, *(toml.load(file, planned).table for file in imports.resolve(main, self.path))]
        cri = functools.reduce(toml.merged, map(_cri, tables))
        return Usage(bool(toml.get(cri, *RUNTIME)), toml.get(cri, *DEFAULT) == NAME)

    def _runtime(self, site: Table, stage: Path) -> dict[Key, Any]:
        """The keys to set for the runtime: all of it, or what the site's own lacks."""
        source, output = stage / "source.toml", stage / "made.toml"
        source.write_text(toml.dumps(site), encoding="utf-8")
        self.configure(source, f"--drop-in-config={output}")
        made = toml.get(_cri(toml.load(output).table), *RUNTIME)
        # It is a copy of the default runtime, whose binaryName would outrank nvidia-ctk's BinaryName in containerd 2.
        made = toml.put(made, BINARY, made[BINARY[0]][BINARY[1]])
        own = toml.get(_cri(site), *RUNTIME)
        if not own:
            return {RUNTIME: made}
        self.refuse_operator(toml.get(own, *BINARY))
        # A runtime that names its binary is whole. Still, what our drop-in has given it may be in use, and stays.
        given = toml.get(_cri(self.written()), *RUNTIME) or {}
        return {
            RUNTIME + key: value
            for key, value in toml.flat(made).items()
            if toml.get(own, *key) in (None, "")
            and (not toml.get(own, *BINARY) or key == ("runtime_type",) or toml.get(given, *key) == value)
        }

    def _main(self, newest_version: int) -> toml.Document:
        """The main file as it will be: importing our drop-in, and no earlier one of ours."""
        main = toml.load(self.path)
        self.memo.setdefault("created", not self.path.exists())
        self.memo.setdefault("added_imports", "imports" not in main.spans)
        if not main.table:
            main = toml.Document(f"version = {newest_version}\n{main.text}", self.path)
        for old in self.memo.get("replaced", ()):
            text = imports.removed(main, imports.own_entry(Path(old)), whole_statement=False)
            main = toml.Document(text, self.path)
        if self.drop_in in imports.resolve(main, self.path, [self.drop_in]):
            return main
        return toml.Document(imports.added(main, imports.own_entry(self.drop_in)), self.path)

    def _source(self, main: toml.Document, others: list[Path], baseline: Table) -> tuple[Table, Key]:
        """The site's CRI settings as one file, which the drop-in repeats, and the key of their table."""
        version = toml.get(main.table, "version")
        plugin = CRI_V2 if version == 2 else CRI_V3
        replaces = baseline["version"] == 2  # containerd 1 takes a plugin's table whole from the last file.
        table: Table = {}
        for document in (main, *map(toml.load, others)):
            found = toml.get(document.table, "plugins", plugin)
            if found is not None:
                table = found if replaces else toml.merged(table, found)
        # In containerd 1, naming any runtime takes the built-in runc away.
        for name, runtime in (toml.get(_cri(baseline), *RUNTIMES) or {}).items():
            if toml.get(table, *RUNTIMES, name) is None:
                built_in = {key: value for key, value in runtime.items() if value and key != "options"}
                table = toml.put(table, (*RUNTIMES, name), built_in)
        return {"version": version, "plugins": {plugin: table}}, ("plugins", plugin)

    def _check_runtime(self, result: Table, default: bool, later: list[Path]) -> None:
        cri = _cri(result)
        is_default = toml.get(cri, *DEFAULT) == NAME
        has_default = toml.get(cri, *RUNTIMES, str(toml.get(cri, *DEFAULT))) is not None
        if toml.get(cri, *RUNTIME, *BINARY) and is_default == default:
            if has_default:
                return
            raise Invalid(f"containerd's default runtime would be {toml.get(cri, *DEFAULT)}, which {self.path} lacks.")
        if is_default and not default:
            raise Invalid(f"{self.path} or a file that it imports makes {NAME} the default runtime. Change it there.")
        culprits = [str(file) for file in later if _cri(toml.load(file).table)] or ["a file that it imports later"]
        raise Invalid(
            f"containerd would lose what {self.drop_in} sets, because {', '.join(culprits)} replaces it. "
            "Give container_toolkit_containerd_drop_in a path that is imported last."
        )

    def _check_kept(self, baseline: Table, result: Table, adopted: bool) -> None:
        """The runtime of an `adopted` drop-in outranked that of the other files before us too."""
        changed = [key for key in _differences(baseline, result) if not (adopted and key[2:5] == RUNTIME)]
        if changed:
            raise Invalid(f"The drop-in for containerd would change the site's settings: {_listed(changed)}.")

    def _check_inherited(self, baseline: Table, result: Table) -> None:
        name = toml.get(_cri(baseline), *DEFAULT)
        model, ours = (
            toml.put(toml.get(_cri(result), *RUNTIMES, runtime, "options") or {}, BINARY[1:], None)
            for runtime in ("runc" if str(name).startswith(NAME) else name, NAME)
        )
        missing = [key for key, value in toml.flat(model).items() if toml.get(ours, *key) != value]
        if missing:
            raise Invalid(f"containerd's runtime {NAME} would lack options of the default one: {_listed(missing)}.")

    def _check_adopted(self, current: Table, result: Table) -> None:
        held = toml.flat(current)
        lost = [key for key in _differences(current, result) if key in held]
        if lost:
            raise Invalid(
                f"{self.drop_in} was not written by this role, and replacing it would change {_listed(lost)}. "
                f"Move what should stay to {self.path}, and remove the drop-in."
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
    """The keys that differ, apart from the role's two switches and what it adds to the runtime."""
    old, new = _settings(before), _settings(after)
    return sorted(
        key
        for key in {*old, *new}
        if old.get(key) != new.get(key) and key[2:] not in (DEFAULT, CDI) and (key in old or key[2:5] != RUNTIME)
    )


def _listed(keys: list[Key]) -> str:
    more = f" and {len(keys) - SHOWN_KEYS} more" if len(keys) > SHOWN_KEYS else ""
    return ", ".join(map(toml.dotted, keys[:SHOWN_KEYS])) + more
