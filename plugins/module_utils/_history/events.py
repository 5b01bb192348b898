"""The XIDs that the recorder saw in this boot, kept apart from the history so that a health check finds them fast."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any

from .._errors import GpuFleetError
from .._store import Document

KEPT_OF_EACH = 20

XIDS = Document("recorder/xids.json", False, xids=list)


def recorded_xids() -> list[dict[str, Any]] | None:
    """This boot's XIDs, oldest first, each with time, uuid and xid. None where no recorder has run."""
    document = XIDS.load()
    return document["xids"] if document else None


def remember_xids(new: list[dict[str, Any]]) -> None:
    """Keeps the latest few of each XID on each GPU, so that a storm of one never pushes out another."""
    known: list[dict[str, Any]] = []
    with contextlib.suppress(GpuFleetError):  # What cannot be read is replaced.
        known = recorded_xids() or []
    seen: Counter[tuple[str, int]] = Counter()
    kept = []
    for entry in reversed(known + new):
        seen[entry["uuid"], entry["xid"]] += 1
        if seen[entry["uuid"], entry["xid"]] <= KEPT_OF_EACH:
            kept.append({key: entry[key] for key in ("time", "uuid", "xid")})
    XIDS.save({"xids": kept[::-1]})
