"""What becomes of a report: its files, its summary, and the verdict of a strict audit."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...module_utils._errors import Invalid
from ...module_utils._files import write_atomically
from ...module_utils._text import boolean, did_you_mean, is_blank, shown, word
from . import page, parts
from .report import kinds

FINDINGS = ("drift", "error", "unreachable", "health", "odd", "missing_card")
# A power cap is deliberate, and a pending reboot counts as drift, so these two fail an audit only when named.
_KINDS = (*FINDINGS, "reboot", "power_cap")
_NAMES_SHOWN = 10


def write(report: dict[str, Any], folder: Path) -> list[Path]:
    contents = {
        folder / "report.json": parts.serialised(report, indent=1),
        folder / "report.html": page.render(report).encode(errors="replace"),
    }
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)


def headline(report: dict[str, Any]) -> str:
    totals = report["totals"]
    counts = [f"{totals[kind]} {label}" for kind, label in page.TOTALS.items() if totals[kind]]
    if report["missing_cards"]:
        counts.append(f"{page.counted(len(report['missing_cards']), 'card')} not found")
    return f"{page.counted(totals['hosts'], 'host')}, {page.counted(totals['gpus'], 'GPU')}: {', '.join(counts)}."


def by_host(report: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {
            "status": row["status"],
            "changes": len(row["changes"]),
            "health": row["health"]["status"],
            **{key: row[key] for key in ("reboot_required", "power_cap") if row[key]},
            **({"odd": sorted({odd["what"] for odd in row["odd"]})} if row["odd"] else {}),
        }
        for name, row in report["hosts"].items()
    }


def parse_strict(raw: Any) -> list[str]:
    """The kinds of finding that fail the run."""
    if is_blank(raw) or boolean(raw) is not None:
        return list(FINDINGS) if boolean(raw) else []
    chosen = [word(item) for item in (raw if isinstance(raw, list) else str(raw).split(",")) if not is_blank(item)]
    for kind in chosen:
        if kind not in _KINDS:
            raise Invalid(
                f"gpufleet_audit_strict has {shown(kind)}.{did_you_mean(kind, _KINDS)} "
                f"Allowed: true, false, or a list of {', '.join(_KINDS)}."
            )
    return chosen


def verdict(report: dict[str, Any], strict: list[str]) -> str:
    """Why the run fails, or nothing."""
    found = {kind: [name for name, row in report["hosts"].items() if kind in kinds(row)] for kind in strict}
    # While a host is unread, a card that was not found may yet be in it.
    if "missing_card" in strict and not report["unread_hosts"]:
        found["missing_card"] = [card["selector"] for card in report["missing_cards"]]
    listed = [f"{kind}: {_some(names)}" for kind, names in found.items() if names]
    return f"The audit has findings, and gpufleet_audit_strict is set. {'; '.join(listed)}." if listed else ""


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
