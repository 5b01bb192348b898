"""The XIDs that the recorder saw in this boot, kept apart from the history so that a health check finds them fast."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any

from ..._base.errors import Damaged
from ..._base.store import Document

KEPT_OF_EACH = 20

XIDS = Document("recorder/xids.json", False, xids=list)


def recorded_xids() -> list[dict[str, Any]] | None:
    """This boot's XIDs, oldest first, each with time, uuid and xid. None where no recorder has run."""
    document = XIDS.load()
    if document and not all(map(_is_event, document["xids"])):
        raise Damaged(f"{XIDS.path} is damaged: an entry lacks its time, uuid or xid. Repair or remove it.")
    return document["xids"] if document else None


def _is_event(event: Any) -> bool:
    return (
        isinstance(event, dict)
        and isinstance(event.get("time"), (int, float))
        and isinstance(event.get("uuid", 0), (str, type(None)))
        and isinstance(event.get("xid"), int)
    )


def remember_xids(new: list[dict[str, Any]]) -> None:
    """Keeps the latest few of each XID on each GPU, so that a storm of one never pushes out another."""
    known: list[dict[str, Any]] = []
    with contextlib.suppress(Damaged):  # It is replaced.
        known = recorded_xids() or []
    seen: Counter[tuple[str, int]] = Counter()
    kept = []
    for entry in reversed(known + new):
        seen[entry["uuid"], entry["xid"]] += 1
        if seen[entry["uuid"], entry["xid"]] <= KEPT_OF_EACH:
            kept.append({key: entry[key] for key in ("time", "uuid", "xid")})
    XIDS.save({"xids": kept[::-1]})
