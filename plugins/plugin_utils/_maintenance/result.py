"""What came of a host, in one shape for every playbook, and the words for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence, TypedDict

from ...module_utils._base import maintenance_record as records
from ...module_utils._base.durations import timestamp
from ...module_utils._base.errors import GpuFleetError
from ...module_utils._base.maintenance_record import OutOfService, Record
from ...module_utils._base.values import listed
from ...module_utils._maintenance import claims, steps
from ...module_utils._maintenance.scheduler import NONE, Job

if TYPE_CHECKING:
    from ...module_utils._policy.types import ChangeRow

OK, CHANGED, REBOOT_REQUIRED = "ok", "changed", "reboot_required"
DEFERRED, QUARANTINED, FAILED = "deferred", "quarantined", "failed"

NEEDS_REBOOT = "This host needs a reboot. That takes gpufleet_reboot_ok, and gpufleet_drain_ok if it has a scheduler."
HOW_TO_RETURN = "A later run returns it once it is fit. gpufleet_release returns it on your word."


class HostResult(TypedDict):
    """In check mode and in a plan, it says what a real run would do."""

    changed: bool
    status: str
    message: str
    has_policy: bool
    changes: list[ChangeRow]
    reboot_required: bool
    rebooted: bool
    deferred: bool
    drained: bool
    limited: bool
    scheduler: str
    jobs: list[Job]
    out_of_service: OutOfService | None
    warnings: list[str]
    # What an owner's own steps have found.
    reports: dict[str, Any]


def blank() -> HostResult:
    return {
        "changed": False,
        "status": OK,
        "message": "",
        "has_policy": True,
        "changes": [],
        "reboot_required": False,
        "rebooted": False,
        "deferred": False,
        "drained": False,
        "limited": False,
        "scheduler": NONE,
        "jobs": [],
        "out_of_service": None,
        "warnings": [],
        "reports": {},
    }


def conclude(result: HostResult, status: str | None = None, message: str = "") -> None:
    """Without a status, it follows from what was done."""
    usual = REBOOT_REQUIRED if result["reboot_required"] else CHANGED if result["changed"] else OK
    result["status"] = status or usual
    result["deferred"] = status == DEFERRED
    result["message"] = message or (NEEDS_REBOOT if result["status"] == REBOOT_REQUIRED else "")


def as_failure(result: HostResult, error: GpuFleetError) -> dict[str, Any]:
    return {**result, **error.result, "status": FAILED, "message": str(error), "failed": True, "msg": str(error)}


def jobs_text(jobs: Sequence[Job]) -> str:
    separator = "; " if any(job["note"] for job in jobs) else ", "
    return listed((f"{job['name']} {job['note']}".strip() for job in jobs), separator)


def quarantine_text(why: str) -> str:
    return f"Quarantined: {why.rstrip('.')}. {HOW_TO_RETURN}"


def refusal_text(step: str, record: Record | None, jobs: Sequence[Job]) -> str:
    """Why a run did not begin on a host."""
    if record and step == steps.OTHER_RUN:
        who = f" ({claims.describe(record.run)}, until {timestamp(record.claimed_until)})" if record.run else ""
        return f"Another run has this node{who}. If that run has ended for good, use gpufleet_release."
    if record and step == steps.OTHER_OWNER:
        return f"{records.describe(records.summary(record))} Run that again to finish, or use gpufleet_release."
    return {
        steps.OTHER_RUN: "Another run has taken this node over.",
        steps.NO_CONSENT: "This takes a drain, which needs gpufleet_drain_ok.",
        steps.AT_LIMIT: "It was not drained, because of gpufleet_max_out_of_service.",
        steps.HAS_JOBS: (
            f"It has jobs ({jobs_text(jobs)}), and nothing may drain it. Run again when it is idle, or set "
            "gpufleet_scheduler to slurm or kubernetes, with gpufleet_drain_ok. With none, its jobs are not spared."
        ),
    }[step]
