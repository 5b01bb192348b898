"""What became of a host: the row that a playbook publishes for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, TypedDict

if TYPE_CHECKING:
    from ...module_utils._base.maintenance_record import OutOfService
    from ...module_utils._health.findings import Finding
    from ...module_utils._maintenance.scheduler import Job
    from ...module_utils._power.limits import Figures
    from .._acceptance.outliers import Outlier

_LONGEST_MESSAGE = 600


class Row(TypedDict, total=False):
    """`step` and `message` say where and why a host stopped. The later keys are some playbook's own."""

    status: str
    step: str
    message: str
    out_of_service: OutOfService | None
    passed: list[str]
    changes: int
    settings: list[str]
    has_policy: bool
    policy_digest: str
    drained: bool
    scheduler: str
    rebooted: bool
    jobs: list[Job]
    health: str
    findings: list[Finding]
    not_checked: list[str]
    outliers: list[Outlier]
    group: str
    differs: str
    fault: str
    remedy: str
    remedies: list[str]
    evidence: str
    node: str
    gres: str
    slurm_conf_waits: bool
    restart_required: bool
    through: str
    recorded: bool
    job_count: int
    power_cap: str | None
    watts_shed: float
    uncapped: list[dict[str, Any]]
    still_capped: list[dict[str, Any]]
    until: str | None
    watts: Figures
    power_budgets: dict[str, float]


def short(message: object) -> str:
    return str(message)[:_LONGEST_MESSAGE]


def stopped(status: str, step: str, message: object) -> Row:
    return {"status": status, "step": step, "message": short(message)}


def failure(step: str, result: Any) -> Row | None:
    """The row for a task that failed or did not reach its host."""
    if not isinstance(result, Mapping):
        return None
    if result.get("unreachable"):
        return stopped("unreachable", "connect", result.get("msg"))
    # `failed_when: false` keeps an error out of the log, and leaves only its msg. Our modules have none on success.
    if result.get("failed") or ("failed_when_result" in result and result.get("msg")):
        items = [item for item in result.get("results") or () if isinstance(item, Mapping) and item.get("failed")]
        return stopped("failed", step, (items or [result])[0].get("msg") or "A task failed.")
    return None
