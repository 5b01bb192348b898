"""Docker. Only three keys are taken from nvidia-ctk's daemon.json, because it drops the site's other features."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from .._errors import GpuFleetError, Invalid
from .._program import run_program
from .files import Texts, read_text
from .runtime import NAME, Runtime, Wish
from .toml import get, merged

DEFAULT = "default-runtime"


class Docker(Runtime):
    name = "docker"
    program = "dockerd"
    unit = "docker.service"

    @property
    def _path(self) -> Path:
        return Path(self.memo["config"])

    def examine(self) -> None:
        self.refuse_operator(get(self._load(), "runtimes", NAME, "path"))

    def plan(self, wish: Wish, stage: Path) -> Texts:
        site = self._load()
        self.memo.setdefault("created", not self._path.exists())
        staged = stage / "daemon.json"
        staged.write_text(json.dumps(site))
        self.configure(staged, default=bool(wish.default), cdi=wish.cdi)
        made = json.loads(staged.read_text())
        # An entry that the site wrote stays, with its path and arguments.
        config = merged(site, {"runtimes": {NAME: get(site, "runtimes", NAME) or made["runtimes"][NAME]}})
        if wish.default and site.get(DEFAULT) != NAME:
            self.memo["default"] = site.get(DEFAULT)
            config[DEFAULT] = made[DEFAULT]
        elif wish.default is False:
            self._restore_default(config)
        if wish.cdi and not get(site, "features", "cdi"):
            self.memo["cdi"] = get(site, "features", "cdi")
            config = merged(config, {"features": {"cdi": made["features"]["cdi"]}})
        if config == site:
            return {}
        staged.write_text(self._text(config), encoding="utf-8")
        self._validate(staged)
        return {self._path: self._text(config)}

    def undo(self) -> Texts:
        config = self._load()
        self._restore_default(config)
        _restore(config, "runtimes", NAME, None)
        if "cdi" in self.memo:
            _restore(config, "features", "cdi", self.memo["cdi"])
        if config == self._load():
            return {}
        return {self._path: None if self.memo.get("created") and not config else self._text(config)}

    def _restore_default(self, config: dict[str, Any]) -> None:
        if config.get(DEFAULT) == NAME:
            config[DEFAULT] = self.memo.get("default")
            if not config[DEFAULT]:
                del config[DEFAULT]

    def _load(self) -> dict[str, Any]:
        try:
            config = json.loads((read_text(self._path) or "").lstrip("\ufeff").strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise Invalid(f"{self._path} is not valid JSON: {error}.") from error
        if not isinstance(config, dict):
            raise Invalid(f"{self._path} must hold a JSON object.")
        for key in ("runtimes", "features"):
            if not isinstance(config.get(key, {}), dict):
                raise Invalid(f"{key} in {self._path} must be a JSON object.")
        return config

    def _text(self, config: dict[str, Any]) -> str:
        """In the site's order of keys, indentation and line ends."""
        old = read_text(self._path) or ""
        indent = re.search(r'^([ \t]+)"', old, re.MULTILINE)
        text = json.dumps(config, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        return text.replace("\n", "\r\n") if "\r\n" in old else text

    def _validate(self, staged: Path) -> None:
        if "--validate" not in run_program([self.program, "--help"]):  # It came with Docker 23.
            return
        try:
            run_program([self.program, "--validate", f"--config-file={staged}"])
        except GpuFleetError as error:
            raise Invalid(str(error).replace(str(staged), str(self._path))) from error


def _restore(config: dict[str, Any], table: str, key: str, value: Any) -> None:
    if key not in config.get(table, {}):
        return
    config[table][key] = value
    if value is None:
        del config[table][key]
    if not config[table]:
        del config[table]
