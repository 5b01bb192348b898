"""The boards of the fleet that fail most."""

from __future__ import annotations

from typing import Any, Mapping

MOST = 10


def worst_boards(rows: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """A board's failures follow it to another host. One that has left the fleet is not listed."""
    entries: dict[str, list[dict[str, Any]]] = {}
    for host, row in rows.items():
        for board in row.get("failed_boards", ()):  # A slice of release 1.0.0 has none.
            entries.setdefault(board["uuid"], []).append({**board, "host": host})
    # A lost GPU is not listed, so the ledger says where that one is.
    hosts = {one["uuid"]: one["host"] for some in entries.values() for one in some if one["present"]}
    hosts.update({gpu["uuid"]: host for host, row in rows.items() for gpu in row["gpus"]})
    boards = []
    for uuid in entries.keys() & hosts.keys():
        newest = max(entries[uuid], key=lambda one: str(one["last_time"]))
        sums = {key: sum(one[key] for one in entries[uuid]) for key in ("failures", "repairs")}
        shown = {key: newest[key] for key in ("uuid", "serial", "name", "last", "last_time")}
        boards.append({"host": hosts[uuid], **shown, **sums})
    return sorted(boards, key=lambda one: (one["failures"], one["last_time"], one["uuid"]), reverse=True)[:MOST]
