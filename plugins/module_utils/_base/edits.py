"""A set of changes to files, which can be shown, made all or not at all, and undone."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path
from typing import Callable, Mapping, NamedTuple

from .errors import FileError
from .files import read_bytes, remove, write_atomically

MAX_EDITED_BYTES = 64 << 20


class File(NamedTuple):
    """What a file should hold. Without a mode, a file keeps its own, and a new one is readable by everyone."""

    content: bytes
    mode: int | None = None


class Edits:
    """Those of the wanted files that differ from what is on disk. None stands for no file."""

    def __init__(self, wanted: Mapping[Path, File | None]) -> None:
        found = {path: _read(path) for path in wanted}
        self._after = {path: file for path, file in wanted.items() if _differs(path, found[path], file)}
        self._before = {path: found[path] for path in self._after}

    @property
    def paths(self) -> list[Path]:
        return list(self._after)

    def diff(self, mask: Callable[[str], str] = str) -> list[dict[str, str]]:
        """As Ansible's diff mode wants it. `mask` hides secrets."""

        def text(file: File | None) -> str:
            return mask(file.content.decode(errors="replace")) if file else ""

        return [
            {"before_header": str(path), "after_header": str(path), "before": text(before), "after": text(after)}
            for (path, before), after in zip(self._before.items(), self._after.values())
        ]

    def apply(self, check: bool = False) -> list[Path]:
        """Returns the files that changed, or in check mode would."""
        if not check:
            try:
                for path, file in self._after.items():
                    _write(path, file)
            except FileError:
                self.undo()
                raise
        return self.paths

    def undo(self) -> None:
        for path, file in reversed(list(self._before.items())):
            if _read(path) != file:
                _write(path, file)


def _read(path: Path) -> File | None:
    content = read_bytes(path, MAX_EDITED_BYTES)
    return None if content is None else File(content, stat.S_IMODE(path.stat().st_mode))


def _differs(path: Path, found: File | None, wanted: File | None) -> bool:
    if wanted is None:
        return os.path.lexists(path)
    return found is None or found.content != wanted.content or wanted.mode not in (None, found.mode)


def _write(path: Path, file: File | None) -> None:
    if file:
        write_atomically(path, file.content, file.mode)
        return
    remove(path)
    with contextlib.suppress(OSError):  # Folders that we made go with their last file.
        for folder in path.parents:
            if "gpufleet" not in folder.parts and not folder.name.endswith(".service.d"):
                break
            folder.rmdir()
