"""The gpu_config role's work on a node: apply the policy, and store it only once it has applied."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import GpuFleetError, Invalid, mark_unchanged_on_error
from .._base.locks import writer_lock
from .._base.values import is_blank
from .._nvml.mig.boards import why_impossible
from .._nvml.session import Nvml, NvmlOptions
from .apply import checked_plan, execute, warn_of_reverts, with_undo
from .documents import APPLY_ERRORS, PENDING_AFTER_REBOOT, POLICY, POWER_BUDGET, load_policy
from .parse import parse_policy
from .plan import Plan
from .power_records import CAP
from .settings.table import MIG

if TYPE_CHECKING:
    from .types import Report, SettingRow


class ApplyOptions(NamedTuple):
    """A blank policy stands for the stored one, and an empty one clears that."""

    policy: Any = None
    power_limit: Any = None
    persist: bool = True
    image: bool = False
    # Whether the node is out of service, so that MIG may change and a reboot may follow.
    emptied: bool = False
    # Whether jobs on MIG instances will be gone before such a change, so that they need not stop the plan.
    waits_for_jobs: bool = False
    reboot_ok: bool = False
    rebooted: bool = False
    # Only rewrite what cannot be read back, and only if nothing else differs.
    plan_only: bool = False


class Applied(NamedTuple):
    """With `disruptive`, nothing was changed, and the report is the plan."""

    report: Report
    policy: dict[str, Any]
    disruptive: bool = False
    # A reboot would help, and has consent.
    reboot: bool = False
    # A reboot has already failed to make the pending modes current.
    futile_reboot: str = ""

    @property
    def repartitions(self) -> bool:
        return any(row["setting"] == MIG.name for row in (*self.report["changes"], *self.report["pending"]))


def wanted_policy(options: ApplyOptions) -> dict[str, Any]:
    raw = (load_policy() or {}) if is_blank(options.policy) else options.policy
    parse_policy(raw)
    if not is_blank(options.power_limit):
        raw = {**raw, "power_limit": options.power_limit}
        parse_policy(raw)
    return raw


def sets_mig(raw: dict[str, Any]) -> bool:
    policy = parse_policy(raw)
    return any(MIG.key in rule.desired for rule in (policy.base, *policy.overrides))


def apply_and_store(options: ApplyOptions, nvml_options: NvmlOptions, check: bool) -> Applied:
    with mark_unchanged_on_error():
        if not is_blank(options.policy):
            wanted_policy(options)  # Bad input is the first thing to tell, before a missing driver or root.
        if options.image and not options.persist:
            raise Invalid("gpu_config_image only stores a policy, so gpu_config_persist cannot be false with it.")
        with writer_lock(check or options.image):
            for document in (
                (POLICY, APPLY_ERRORS, PENDING_AFTER_REBOOT) if options.persist else (PENDING_AFTER_REBOOT,)
            ):
                document.check_version()
            raw = wanted_policy(options)
            report, disruptive = empty_report(), False
            if raw and not options.image:
                report, disruptive = with_undo(nvml_options, lambda nvml: _apply(nvml, raw, options, check))
            if disruptive:
                return Applied(report, raw, disruptive, reboot=_should_reboot(report, options))
            try:
                return _store(raw, report, options, nvml_options.library_path, check)
            except GpuFleetError as error:
                if report["changed"] and not (check or options.plan_only):
                    raise GpuFleetError(f"{error} The policy was applied, but is not stored.", **report) from error
                raise


def empty_report() -> Report:
    return {
        "changed": False,
        "changes": [],
        "unsupported": [],
        "lost": [],
        "held": [],
        "reboot_required": False,
        "pending": [],
        "warnings": [],
        "diff": {"before": "", "after": ""},
    }


def _apply(nvml: Nvml, raw: dict[str, Any], options: ApplyOptions, check: bool) -> tuple[Report, bool]:
    plan = checked_plan(nvml, raw, enforce_cap=True, as_if_idle=options.waits_for_jobs and not options.emptied)
    _refuse_impossible_layouts(plan)
    if not options.persist:
        warn_of_reverts(plan)
    planned = execute(plan, check=True)
    repartitions = any(change["setting"] == MIG.name for change in planned["changes"])
    disruptive = not options.emptied and (repartitions or _should_reboot(planned, options))
    if check or disruptive or (options.plan_only and planned["changed"]):
        return planned, disruptive
    return execute(plan, check=False), False


def _refuse_impossible_layouts(plan: Plan) -> None:
    """The driver would tell only once MIG is on, which is after the drain."""
    for change in plan.changes:
        if change.setting is MIG and change.target.unplaced:
            problem = why_impossible(change.target.unplaced, change.gpu.name)
            if problem:
                raise Invalid(f"{change.gpu.label}: {problem}")


def _should_reboot(report: Report, options: ApplyOptions) -> bool:
    return options.reboot_ok and bool(report["pending"]) and not _outlasted_a_reboot(report["pending"])


def _outlasted_a_reboot(pending: list[SettingRow]) -> bool:
    record = PENDING_AFTER_REBOOT.load()
    return bool(pending and record and all([row["uuid"], row["setting"]] in record["pending"] for row in pending))


def _store(
    raw: dict[str, Any], report: Report, options: ApplyOptions, library_path: str | None, check: bool
) -> Applied:
    document = {"policy": raw, "library_path": library_path} if raw else None
    stored = options.persist and POLICY.save(document, check or options.plan_only)
    only_planned = check or (options.plan_only and report["changed"])
    if options.persist and not options.image:
        APPLY_ERRORS.save(None, only_planned)
    pending = report["pending"]
    if options.rebooted and pending:
        PENDING_AFTER_REBOOT.save({"pending": [[row["uuid"], row["setting"]] for row in pending]}, only_planned)
    elif not pending:
        PENDING_AFTER_REBOOT.save(None, only_planned)
    futile = ""
    if _outlasted_a_reboot(pending):
        modes = ", ".join(f"{row['setting']} on GPU {row['index']}" for row in pending)
        futile = (
            f"A reboot left {modes} pending, so the node is not rebooted for that again. A virtual machine may need "
            f"its host to reset the GPU. To allow another try, remove {PENDING_AFTER_REBOOT.path}."
        )
        report["warnings"].append(futile)
    report["changed"] = report["changed"] or stored
    return Applied(report, raw, reboot=_should_reboot(report, options), futile_reboot=futile)


def remove_stored(check: bool) -> tuple[bool, list[str]]:
    """Whether there was anything, and warnings. A power cap or budget is not the role's, and stays."""
    stored = [document for document in (POLICY, PENDING_AFTER_REBOOT, APPLY_ERRORS) if document.path.exists()]
    if stored:
        with writer_lock(check):
            for document in stored:
                document.save(None, check)
    limits = ((CAP.exists(), "cap", "power_cap"), (POWER_BUDGET.path.exists(), "budget", "power_budget"))
    return bool(stored), [
        f"A power {kind} is in force, and will no longer come back after a reboot. The {playbook} playbook lifts it."
        for is_stored, kind, playbook in limits
        if is_stored
    ]
