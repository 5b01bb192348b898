"""What came of a host's repair, or would."""

from __future__ import annotations

from typing import Any

from ...module_utils._health.findings import NONE
from .._maintenance import result as results
from .._maintenance.result import HostResult

OK, REPAIRED, NEEDS_CONSENT, NOT_ATTEMPTED = "ok", "repaired", "needs_consent", "not_attempted"
DEFERRED, QUARANTINED, FAILED = results.DEFERRED, results.QUARANTINED, results.FAILED


class RepairResult(HostResult):
    """`remedy` is the one that is due next, and `remedies` are those that the case has had."""

    fault: str
    remedy: str
    remedies: list[str]
    evidence: str
    # What a switch, a rule or a driver may have in common across nodes: "xid 79", say.
    kinds: list[str]
    driver_version: str | None
    # It fails, and no repair of it is under way. It is `new` unless we had it out already.
    starts: bool
    new: bool
    # For the role and the batches: whether there is anything to do, and what the flow is asked for.
    pending: bool
    request: dict[str, Any] | None
    needs_drain: bool
    idle_at: float | None


def blank() -> RepairResult:
    return {
        **results.blank(),
        "fault": "",
        "remedy": NONE,
        "remedies": [],
        "evidence": "",
        "kinds": [],
        "driver_version": None,
        "starts": False,
        "new": False,
        "pending": False,
        "request": None,
        "needs_drain": False,
        "idle_at": 0,
    }


def quarantine_text(why: str, awaits_swap: bool) -> str:
    when = "the board is replaced and the node passes" if awaits_swap else "it passes"
    return f"{why[:1].upper()}{why[1:].rstrip('.')}. A later repair returns it once {when}."
