"""What becomes of a report: its files, its summary, and the verdict of a strict audit."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from ...module_utils._base.files import write_atomically
from ...module_utils._base.values import boolean, counted, is_blank, parse_choice
from .._rollout import no_policy
from .._rollout.summary import INDENT, MOST_KINDS, section
from . import page, parts, splits
from .report import kinds

FINDINGS = ("drift", "error", "unreachable", "health", "odd", "missing_card")
# A power cap and maintenance are deliberate, and a pending reboot counts as drift, so these fail only when named.
_KINDS = (*FINDINGS, "reboot", "power_cap", "out_of_service")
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
        counts.append(f"{counted(len(report['missing_cards']), 'card')} not found")
    return f"{counted(totals['hosts'], 'host')}, {counted(totals['gpus'], 'GPU')}: {', '.join(counts)}."


def details(report: dict[str, Any], hostvars: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """What the totals do not show."""
    differences = [INDENT + splits.describe(split) for split in report["differences"]]
    if len(differences) > MOST_KINDS:
        differences[MOST_KINDS:] = [f"{INDENT}and {len(differences) - MOST_KINDS} more, in the report"]
    hosts = report["hosts"]
    warnings = {name: " ".join(row["policy_warnings"]) for name, row in hosts.items() if row.get("policy_warnings")}
    return [
        *(["Like boards differ:", *differences] if differences else []),
        *(
            f"Warning: {card['selector']}, in the policy of {card['named_by']}, matches no GPU that this audit read. "
            "A pattern has to match a whole name, as name:*H100* does."
            for card in report["unmatched_models"]
        ),
        *section("Warning", warnings),
        *no_policy.lines([name for name, row in hosts.items() if "no_policy" in kinds(row)], hostvars),
    ]


def by_host(report: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {
            "status": row["status"],
            "has_policy": row["has_policy"],
            "changes": len(row["changes"]),
            "health": row["health"]["status"],
            **{key: row[key] for key in ("reboot_required", "power_cap", "out_of_service") if row.get(key)},
            **({"power_budgets": row["power_budget"]["groups"]} if row.get("power_budget") else {}),
            **({"repairs": len(row["repairs"])} if row.get("repairs") else {}),
            **({"odd": sorted({odd["what"] for odd in row["odd"]})} if row["odd"] else {}),
        }
        for name, row in report["hosts"].items()
    }


def parse_strict(raw: Any) -> list[str]:
    """The kinds of finding that fail the run."""
    if is_blank(raw) or boolean(raw) is not None:
        return list(FINDINGS) if boolean(raw) else []
    items = raw if isinstance(raw, list) else str(raw).split(",")
    return [parse_choice(item, "An item of gpufleet_audit_strict", _KINDS) for item in items if not is_blank(item)]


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
