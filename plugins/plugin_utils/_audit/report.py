"""The fleet's report: every host's row, and what only a view of the whole fleet shows."""

from __future__ import annotations

import fnmatch
import time
from collections import Counter
from typing import Any, Callable, Dict, Iterable

from ...module_utils._audit.host import blank_row
from ...module_utils._base.durations import timestamp
from .boards import worst_boards
from .odd import odd_ones_out
from .splits import splits

Row = Dict[str, Any]

MAX_MESSAGE = 1000
STATUSES = ("ok", "drift", "error", "unreachable")

# What a host is counted under besides its status.
_MARKS: dict[str, Callable[[Row], Any]] = {
    "in_policy": lambda row: row["status"] == "ok" and row["gpus"] and row["policy"],
    "no_policy": lambda row: row["gpus"] and not row["policy"],
    "no_gpu": lambda row: row["status"] == "ok" and not row["gpus"],
    "health": lambda row: row["health"]["status"] in ("warn", "fail"),
    "reboot": lambda row: (
        row["reboot_required"] or "pending_modes" in [one["check"] for one in row["health"]["findings"]]
    ),
    "odd": lambda row: row["odd"],
    "power_cap": lambda row: row["power_cap"],
    "power_budget": lambda row: row.get("power_budget"),
    "out_of_service": lambda row: row.get("out_of_service"),  # A slice of release 1.0.0 lacks the key.
}


def kinds(row: Row) -> list[str]:
    return [row["status"], *(kind for kind, applies in _MARKS.items() if applies(row))]


def from_results(results: dict[str, Any]) -> tuple[dict[str, Row], dict[str, str]]:
    """From each host's task result: the rows, and for each card that a policy names the first host to name it."""
    rows = {name: _row(result) for name, result in results.items()}
    cards: dict[str, str] = {}
    for name in sorted(results):
        for card in (results[name] or {}).get("cards", ()):
            cards.setdefault(card, name)
    return rows, cards


def _row(result: dict[str, Any] | None) -> Row:
    if not result or result.get("skipped"):
        return blank_row("error", "The host was not audited, because it failed or was unreachable in an earlier play.")
    if "row" in result:
        return result["row"]
    said = [str(result.get(key) or "").strip() for key in ("msg", "module_stderr", "module_stdout")]
    message = " ".join(filter(None, said)) or "The task failed without a message."
    if len(message) > MAX_MESSAGE:
        message = f"{message[: MAX_MESSAGE // 2]} ... {message[-MAX_MESSAGE // 2 :]}"
    return blank_row("unreachable" if result.get("unreachable") else "error", message)


def build(rows: dict[str, Row], cards: dict[str, str], fleet: Iterable[str] = ()) -> dict[str, Any]:
    """`fleet` names the hosts that may hold a card, whether or not this run covers them."""
    odd = odd_ones_out(rows)
    hosts = {
        name: {**row, "has_policy": row["policy"] is not None, "odd": odd.get(name, [])}
        for name, row in sorted(rows.items())
    }
    counts = Counter(kind for row in hosts.values() for kind in kinds(row))
    gpus = [gpu for row in hosts.values() for gpu in row["gpus"]]
    present = {str(selector).lower() for gpu in gpus for selector in (gpu["uuid"], f"serial:{gpu['serial']}")}
    models = {gpu["name"].lower() for gpu in gpus if gpu["name"]}
    unmatched = [
        {"selector": card, "named_by": host}
        for card, host in sorted(cards.items())
        if not (fnmatch.filter(models, _model_pattern(card)) if _model_pattern(card) else card.lower() in present)
    ]
    return {
        "generated": timestamp(time.time()),
        "totals": {"hosts": len(hosts), "gpus": len(gpus), **{kind: counts[kind] for kind in (*STATUSES, *_MARKS)}},
        "missing_cards": [card for card in unmatched if not _model_pattern(card["selector"])],
        "unmatched_models": [card for card in unmatched if _model_pattern(card["selector"])],
        "differences": splits(hosts),
        "unread_hosts": len(set(fleet) - set(hosts)) + sum(map(_unread, hosts.values())),
        "worst_boards": worst_boards(hosts),
        "hosts": hosts,
    }


def _model_pattern(selector: str) -> str:
    """Empty for a selector that names one card."""
    field, _, pattern = selector.lower().partition(":")
    return pattern.strip() if field.strip() == "name" else ""


def _unread(row: Row) -> bool:
    """Whether the host may hold a card that did not say who it is."""
    return any(not gpu["uuid"] for gpu in row["gpus"]) if row["gpus"] else row["status"] in ("error", "unreachable")
