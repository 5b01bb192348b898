"""The site's files as they were before we wrote them, so that removal can give their bytes back.

A runtime's memo has `files`: by path, the digest of what we left there, and of what was there. None stands for no file.
The copies may hold secrets, so they lie beside the record, for root alone.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any, Dict, Iterable

from .._base.edits import Edits, File
from .._base.paths import state_dir
from .files import Texts, is_ours, read_text

Memo = Dict[str, Any]  # What a runtime stores in order to undo its changes.


def kept(memo: Memo) -> Texts:
    """What was there, for each file that we have written and whose copy is whole."""
    texts: Texts = {}
    for name, digests in memo.get("files", {}).items():
        text = read_text(_copy(name, digests["before"])) if digests["before"] else None
        if _digest(text) == digests["before"]:
            texts[Path(name)] = text
    return texts


def edited(memo: Memo, path: Path) -> bool:
    """Whether the file is known to differ from what we left."""
    digests = memo.get("files", {}).get(str(path))
    return bool(digests) and _digest(read_text(path)) != digests["after"]


def restored(memo: Memo) -> Texts:
    """What was there, for each file that nobody has edited since."""
    return {path: text for path, text in kept(memo).items() if not edited(memo, path)}


def record(memo: Memo, without_us: Texts, planned: Texts) -> dict[Path, File]:
    """Notes the files that are about to change, and returns the copies to make."""
    earlier, copies = kept(memo), {}
    for path, text in planned.items():
        now = read_text(path)
        if text == now:
            continue
        # Edits to a file with our header are overwritten, and must not come back at removal.
        before = earlier.get(path) if is_ours(now) else without_us.get(path, now)
        digest = _digest(before)
        memo.setdefault("files", {})[str(path)] = {"before": digest, "after": _digest(text)}
        if before is not None and digest:
            copies[_copy(str(path), digest)] = File(before.encode(), 0o600)
    return copies


def prune(memos: Iterable[Memo]) -> None:
    """Removes the copies that no memo names."""
    files = [item for memo in memos for item in memo.get("files", {}).items()]
    needed = {_copy(name, digests["before"]) for name, digests in files if digests["before"]}
    Edits(dict.fromkeys(set(_folder().glob("*")) - needed)).apply()


def _folder() -> Path:
    return state_dir() / "container_toolkit"


def _copy(name: str, digest: str) -> Path:
    return _folder() / f"{Path(name).name}.{digest[:12]}"


def _digest(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()
