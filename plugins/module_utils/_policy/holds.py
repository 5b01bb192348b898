"""A running job's claim on settings. The engine neither writes a held setting nor calls it drift."""

from __future__ import annotations

from typing import Iterable

from .._base.errors import FileError
from .._base.paths import run_dir
from .._base.store import Document


def _document(owner: str) -> Document:
    return Document(f"holds/{owner}.json", False, uuids=list, settings=list, reason=str)


def hold(owner: str, uuids: Iterable[str], settings: Iterable[str], reason: str) -> None:
    """`owner` is a file name, and `settings` are the `key`s of settings, such as api_restriction.auto_boost."""
    _document(owner).save({"uuids": list(uuids), "settings": list(settings), "reason": reason})


def release(owner: str) -> None:
    _document(owner).save(None)


def held(unreadable: list[FileError] | None = None) -> dict[tuple[str, str], str]:
    """The reason for each held (UUID, setting key). A bad file raises, unless there is a list to add its error to."""
    reasons = {}
    for path in sorted(run_dir().glob("holds/*.json")):
        try:
            one = _document(path.stem).load()
        except FileError as error:
            if unreadable is None:
                raise
            unreadable.append(error)
            continue
        if one:
            reasons.update({(uuid, key): one["reason"] for uuid in one["uuids"] for key in one["settings"]})
    return reasons
