"""What the enforcer has done to each user's work, where that user can read it."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from .._base.durations import timestamp
from .._base.errors import Damaged
from .._base.paths import state_dir
from .._base.store import Document

KEPT = 50


def folder() -> Path:
    return state_dir() / "genv"


def _document(uid: int) -> Document:
    return Document(f"genv/notices-{uid}.json", lasting=True, notices=list)


def of_user(uid: int) -> list[str]:
    """Oldest first."""
    return list((_document(uid).load() or {"notices": []})["notices"])


def add(uid: int, text: str) -> None:
    earlier = []
    with contextlib.suppress(Damaged):
        earlier = of_user(uid)
    _document(uid).save({"notices": [*earlier, f"{timestamp(time.time())} {text}"][-KEPT:]})
