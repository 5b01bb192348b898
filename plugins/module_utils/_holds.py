"""A running job's claim on settings. The engine neither writes a held setting nor calls it drift."""

from __future__ import annotations

from typing import Iterable

from ._store import Document, run_dir


def _document(owner: str) -> Document:
    return Document(f"holds/{owner}.json", False, uuids=list, settings=list, reason=str)


def hold(owner: str, uuids: Iterable[str], settings: Iterable[str], reason: str) -> None:
    """`owner` is a file name, and `settings` are the `key`s of settings, such as api_restriction.auto_boost."""
    _document(owner).save({"uuids": list(uuids), "settings": list(settings), "reason": reason})


def release(owner: str) -> None:
    _document(owner).save(None)


def held() -> dict[tuple[str, str], str]:
    """The reason for each held (UUID, setting key)."""
    holds = (_document(path.stem).load() for path in sorted(run_dir().glob("holds/*.json")))
    return {(uuid, key): one["reason"] for one in holds if one for uuid in one["uuids"] for key in one["settings"]}
