"""Docker. Only the runtime's entry is taken from nvidia-ctk, which would sort daemon.json and drop its features.

The memo has `runtime`, the entry that we added; `default` and `cdi`, the site's values of keys that we changed; and
`tables`, the objects that the site had and that stay even when they are empty.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .._base.errors import Invalid
from .._base.process import ProgramError, run_program
from . import json_text, originals
from .files import Texts, read_text
from .runtime import NAME, Desired, Runtime, Usage
from .toml import get

DEFAULT = "default-runtime"
RUNTIME = ("runtimes", NAME)
CDI = ("features", "cdi")
TABLES = (RUNTIME[0], CDI[0])
# Release 1.0.0 did not note whether it added the entry. When it did, this is what it wrote.
_FIRST_ENTRY = {"args": [], "path": "nvidia-container-runtime"}


class Docker(Runtime):
    name = "docker"
    program = "dockerd"
    unit = "docker.service"

    def examine(self) -> None:
        self.refuse_operator(get(self._parse(read_text(self.path)), *RUNTIME, "path"))

    def plan(self, desired: Desired, stage: Path) -> Texts:
        old = read_text(self.path)
        site, staged = self._parse(old), stage / "daemon.json"
        if "created" not in self.memo:
            self.memo.update(created=old is None, runtime=None, tables=[name for name in TABLES if name in site])
        text = start = old if old and _without_bom(old).strip() else "{}\n"
        if not get(site, *RUNTIME):
            staged.write_text("{}")
            self.configure(staged)
            self.memo["runtime"] = get(json.loads(staged.read_text()), *RUNTIME)
            text = json_text.put(text, RUNTIME, self.memo["runtime"])
        if desired.default not in (None, site.get(DEFAULT) == NAME):
            text = json_text.put(text, [DEFAULT], self._switch_default(site.get(DEFAULT)))
        if desired.cdi and not get(site, *CDI):
            self.memo["cdi"] = get(site, *CDI)
            text = json_text.put(text, CDI, True)
        if text == start:
            return {}
        staged.write_bytes(text.encode())
        self._validate(staged)
        return {self.path: text}

    def _switch_default(self, now: str | None) -> str | None:
        """The value that makes nvidia the default, or ends that. It notes what removal must put back."""
        if now != NAME:
            if now or self.memo.pop("default", None) != NAME:
                self.memo["default"] = now
            return NAME
        if self.memo.setdefault("default", NAME) == NAME:
            return None
        return self.memo.pop("default")

    def undo(self) -> Texts:
        old = read_text(self.path)
        if restored := originals.restored(self.memo):
            return restored
        config = self._parse(old)
        if not (old and config):
            return {}
        text, default = old, config.get(DEFAULT)
        if "default" in self.memo and default == (None if self.memo["default"] == NAME else NAME):
            default = self.memo["default"]
            text = json_text.put(text, [DEFAULT], default)
        # An entry that the site has changed, or has made its default, is the site's.
        ours = self.memo.get("runtime", _FIRST_ENTRY)
        if ours and get(config, *RUNTIME) == ours and default != NAME:
            text = self._put_back(text, RUNTIME, None)
        if "cdi" in self.memo and get(config, *CDI):
            text = self._put_back(text, CDI, self.memo["cdi"])
        if text == old:
            return {}
        return {self.path: None if self.memo.get("created") and not self._parse(text) else text}

    def _put_back(self, text: str, key: tuple[str, str], value: Any) -> str:
        text = json_text.put(text, key, value)
        if self._parse(text)[key[0]] or key[0] in self.memo.get("tables", ()):
            return text
        return json_text.put(text, key[:1], None)

    def usage(self, planned: Texts) -> Usage:
        config = self._parse(planned[self.path] if self.path in planned else read_text(self.path))
        return Usage(bool(get(config, *RUNTIME)), config.get(DEFAULT) == NAME)

    def _parse(self, text: str | None) -> dict[str, Any]:
        try:
            config = json.loads(_without_bom(text or "").strip() or "{}", object_pairs_hook=_as_go_reads)
        except (ValueError, RecursionError) as error:
            raise Invalid(f"{self.path} is not valid JSON: {error}.") from error
        if not isinstance(config, dict):
            raise Invalid(f"{self.path} must hold a JSON object.")
        for key in TABLES:
            if not isinstance(config.get(key, {}), dict):
                raise Invalid(f"{key} in {self.path} must be a JSON object.")
        return config

    def _validate(self, staged: Path) -> None:
        if "--validate" not in run_program([self.program, "--help"]):  # It came with Docker 23.
            return
        try:
            run_program([self.program, "--validate", f"--config-file={staged}"])
        except ProgramError as error:
            raise Invalid(str(error).replace(str(staged), str(self.path))) from error


def _without_bom(text: str) -> str:
    return text.lstrip("\ufeff")


def _as_go_reads(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Two objects of one name add up, as in a file that was pasted together from two guides."""
    members: dict[str, Any] = {}
    for name, value in pairs:
        both = isinstance(value, dict) and isinstance(members.get(name), dict)
        members[name] = {**members[name], **value} if both else value
    return members
