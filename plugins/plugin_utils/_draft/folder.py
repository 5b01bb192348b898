"""The draft's folder. A file's first line has a checksum of the rest, which tells whether a person has edited it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Mapping, NamedTuple

from ...module_utils._base.files import read_bytes, remove, write_atomically
from .text import INVENTORY

VERSION = 1
_MOST_BYTES = 64 << 20


class Saved(NamedTuple):
    """The files in `kept` were edited. What would have replaced them is in `beside`."""

    folder: Path
    beside: Path
    kept: list[str]


def save(texts: Mapping[str, str], folder: Path, check: bool) -> Saved:
    beside = folder.with_name(f"{folder.name}-new")
    contents = {name: _stamped(text.encode()) for name, text in texts.items()}
    kept = [name for name in contents if _is_edited(folder / name)]
    wanted = {(beside if name in kept else folder) / name: content for name, content in contents.items()}
    # An inventory that is kept may still name the groups and hosts of an earlier draft.
    swept = [beside] if INVENTORY in kept else [beside, folder]
    stale = [path for top in swept for path in top.glob("**/*.yml") if path not in wanted and not _is_edited(path)]
    new = {
        path: content
        for path, content in wanted.items()
        if not _is_edited(path) and read_bytes(path, _MOST_BYTES) != content
    }
    if not check:
        for path, content in new.items():
            write_atomically(path, content)
        for path in stale:
            remove(path)
    return Saved(folder, beside, kept)


def _stamped(body: bytes) -> bytes:
    checksum = hashlib.sha256(body).hexdigest()[:12]
    return (
        f"# A draft (format {VERSION}, {checksum}). Once you edit this file, draft_policy leaves it alone.\n".encode()
        + body
    )


def _is_edited(path: Path) -> bool:
    content = read_bytes(path, _MOST_BYTES)
    return content is not None and content != _stamped(content.partition(b"\n")[2])
