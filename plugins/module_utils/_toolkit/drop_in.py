"""What containerd and CRI-O share: we own one TOML file that their configuration takes in.

The memo has `keys`: each key that we set in that file, with the value that the site has for it.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from . import originals, toml
from .files import HEADER, Texts, is_ours, read_text
from .runtime import Runtime
from .toml import Key, Table


class DropInRuntime(Runtime):
    @property
    def drop_in(self) -> Path:
        return Path(self.memo["drop_in"])

    @property
    def has_ours(self) -> bool:
        return is_ours(read_text(self.drop_in))

    def written(self) -> Table:
        """Our drop-in as it is, or as it is at the path that it is leaving."""
        texts = [(path, read_text(Path(path)) or "") for path in (self.drop_in, *self.memo.get("replaced", ()))]
        return next((toml.Document(text, path).table for path, text in texts if is_ours(text)), {})

    def adopted(self) -> Table:
        """The file that the site has in the drop-in's place, or had there before us."""
        if self.drop_in.exists() and not self.has_ours:
            return toml.load(self.drop_in).table
        earlier = [(path, text) for path, text in originals.kept(self.memo).items() if text and path != self.path]
        return next((toml.Document(text, path).table for path, text in earlier), {})

    def drop_in_text(self, site: Table, ours: Mapping[Key, Any]) -> str:
        """The site's table with our keys. None takes one out."""
        self.memo["keys"] = [[list(key), toml.get(site, *key)] for key in ours]
        for key, value in ours.items():
            site = toml.put(site, key, value)
        return HEADER + toml.dumps(site)

    def undo_drop_in(self) -> Texts:
        texts = {path: text for path, text in originals.restored(self.memo).items() if path != self.path}
        if not self.has_ours:
            return texts
        if not originals.edited(self.memo, self.drop_in):
            return {self.drop_in: None, **texts}
        table = toml.load(self.drop_in).table
        for key, value in self.memo.get("keys", ()):
            table = toml.put(table, tuple(key), value)
        return {**texts, self.drop_in: toml.dumps(table) if toml.flat(table) else None}
