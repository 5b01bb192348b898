"""What a run of `configure` or `power_cap` came to, over all its hosts."""

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._errors import Invalid
from ..module_utils._text import is_blank, number, shown

DEFAULT_BUDGET = 5.0
_LONGEST_MESSAGE = 300
_MOST_NAMES = 200
_HEADINGS = {
    "reboot_required": "Need a reboot",
    "deferred": "Deferred, with nothing changed",
    "failed": "Failed",
    "not_attempted": "Not attempted, since the failure budget was spent",
    "unreachable": "Unreachable",
}


def budget_spent(failed: int, hosts: int, raw: Any) -> bool:
    budget = DEFAULT_BUDGET if is_blank(raw) else number(raw, "%")
    if budget is None or budget > 100:
        raise Invalid(f"gpufleet_max_fail_percentage {shown(raw)} is not allowed. Allowed: 0-100. Nothing was changed.")
    return failed * 100 > budget * hosts


def _names(hosts: list[str]) -> str:
    more = len(hosts) - _MOST_NAMES
    return ", ".join(hosts[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _short(text: Any) -> str:
    return str(text)[:_LONGEST_MESSAGE]


def _lists(rows: dict[str, dict[str, Any]]) -> list[str]:
    found = {status: [name for name, row in rows.items() if row["status"] == status] for status in _HEADINGS}
    return [f"{_HEADINGS[status]}: {_names(hosts)}" for status, hosts in found.items() if hosts]


def _configured(host: Mapping[str, Any]) -> dict[str, Any]:
    probe, stage = host.get("_gpufleet_probe") or {}, host.get("_gpufleet_stage")
    if probe.get("unreachable"):
        return {"status": "unreachable", "message": _short(probe.get("msg"))}
    if stage is None:
        return {"status": "not_attempted"}
    if stage != "done":
        return {"status": "failed", "message": _short(host.get("_gpufleet_error", "The host stopped answering."))}
    result = host.get("gpu_config_result") or {}
    status = next((key for key in ("deferred", "reboot_required") if result.get(key)), None)
    changes = len(result.get("changes", ()))
    rebooted = bool(result.get("rebooted"))
    return {"status": status or ("changed" if changes or rebooted else "ok"), "changes": changes, "rebooted": rebooted}


def configure(hosts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    rows = {name: _configured(host) for name, host in hosts.items()}
    done = [row for row in rows.values() if row["status"] in ("ok", "changed", "reboot_required")]
    changes, rebooted = (sum(row[key] for row in done) for key in ("changes", "rebooted"))
    headline = f"Configured {len(done)} of {len(rows)} hosts. Settings changed: {changes}. Reboots: {rebooted}."
    return {"hosts": rows, "lines": [headline, *_lists(rows)]}


def _capped(result: Mapping[str, Any]) -> dict[str, Any]:
    if result.get("unreachable") or result.get("failed"):
        return {
            "status": "unreachable" if result.get("unreachable") else "failed",
            "message": _short(result.get("msg")),
        }
    row = {"status": "ok", "power_cap": result.get("power_cap"), "watts_shed": result.get("watts_shed", 0)}
    uncapped = [{"index": gpu["index"], "reason": _short(gpu["reason"])} for gpu in result.get("uncapped", ())]
    return {**row, "status": "partial" if uncapped else "ok", "uncapped": uncapped}


def power_cap(hosts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    rows = {name: _capped(host.get("_gpufleet_cap") or {"failed": True}) for name, host in hosts.items()}
    reached = [row for row in rows.values() if "watts_shed" in row]
    shed = sum(row["watts_shed"] for row in reached)
    lifted = bool(reached) and not any(row["power_cap"] for row in reached)
    what, watts = (
        ("Lifted the cap on", f"{-shed or 0:.12g} W given back") if lifted else ("Capped", f"{shed:.12g} W shed")
    )
    missed = [f"Not capped on {name}: {gpu['reason']}" for name, row in rows.items() for gpu in row.get("uncapped", ())]
    return {"hosts": rows, "lines": [f"{what} {len(reached)} of {len(rows)} hosts: {watts}.", *missed, *_lists(rows)]}
