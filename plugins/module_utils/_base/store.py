"""The JSON documents that we store. Each carries the version of its format."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Callable, Dict, Sequence

from .errors import Damaged, UnknownVersion
from .files import read_bytes, remove, write_atomically
from .paths import boot_id, run_dir, state_dir

# Turns a document of one version into one of the next. A format with N migrations is at version N + 1.
Migration = Callable[[Dict[str, Any]], Dict[str, Any]]


def read_document(path: Path, migrations: Sequence[Migration] = ()) -> dict[str, Any] | None:
    """A document in its newest format and without its version key, or None if there is no such file."""
    content = read_bytes(path)
    if content is None:
        return None
    try:
        document = json.loads(content)  # From bytes, json itself deals with a BOM and UTF-16.
    except (ValueError, RecursionError) as error:
        raise Damaged(f"{path} is damaged: it is not JSON ({error}). Repair or remove it.") from error
    if not isinstance(document, dict) or "version" not in document:
        raise Damaged(f"{path} is damaged: it is not a mapping with a version. Repair or remove it.")
    found, newest = document.pop("version"), len(migrations) + 1
    if found not in range(1, newest + 1):
        raise UnknownVersion(
            f"{path} has format version {found!r}, and this release reads version {newest}. "
            "The file is left as it is. Upgrade gpufleet.nvidia."
        )
    for migrate in migrations[int(found) - 1 :]:
        document = migrate(document)
    return document


def write_document(path: Path, document: dict[str, Any], version: int = 1) -> None:
    write_atomically(path, (json.dumps({"version": version, **document}, indent=2) + "\n").encode())


class Document:
    """One file in the state folder if it is `lasting`, else in the run folder, with the keys that it must have."""

    def __init__(self, name: str, lasting: bool, migrations: Sequence[Migration] = (), **required: type) -> None:
        self._name = name
        self._lasting = lasting
        self._migrations = migrations
        self._required = required

    @property
    def path(self) -> Path:
        return (state_dir() if self._lasting else run_dir()) / self._name

    def load(self) -> dict[str, Any] | None:
        """Raises Damaged, UnknownVersion, or FileError where the file cannot be read."""
        document = read_document(self.path, self._migrations)
        # The boot id covers a run directory that is not on a tmpfs.
        if document is None or (not self._lasting and document.pop("boot_id", None) != boot_id()):
            return None
        for key, kind in self._required.items():
            if not isinstance(document.get(key), kind):
                raise Damaged(f"{self.path} is damaged: {key} is not a {kind.__name__}. Repair or remove it.")
        return document

    def check_version(self) -> None:
        """Raises what `save` would for a newer release's file, so that a writer can stop before its first change."""
        self.save(None, check=True)

    def save(self, document: dict[str, Any] | None, check: bool = False) -> bool:
        """Stores the document, or removes it for None. True if that is a change.

        A damaged file is replaced. One of an unknown version raises UnknownVersion, and stays.
        """
        stored = None
        with contextlib.suppress(Damaged):
            stored = self.load()
        if document is None:
            changed = self.path.exists()
            if changed and not check:
                remove(self.path)
            return changed
        if stored != document and not check:
            content = document if self._lasting else {"boot_id": boot_id(), **document}
            write_document(self.path, content, len(self._migrations) + 1)
        return stored != document
