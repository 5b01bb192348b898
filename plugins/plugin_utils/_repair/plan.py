"""A host's first task in a repair. For a healthy host it is one remote call, and the only one."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, cast

from ...module_utils._base import maintenance_record as records
from ...module_utils._base.errors import GpuFleetError, mark_unchanged_on_error
from ...module_utils._base.maintenance_record import OutOfService, Record
from ...module_utils._health.findings import headline
from ...module_utils._maintenance import claims
from ...module_utils._maintenance.scheduler import KUBERNETES, NONE, SLURM
from ...module_utils._repair.case import OWNER
from ...module_utils._repair.ladder import RESTARTS
from .._actions.binding import binding_option
from .._evidence.folder import require_writable
from .._kubernetes.marks import Standing
from .._maintenance import result as results
from .._maintenance.driver import drive
from .._maintenance.options import Host, Options
from .._maintenance.repair import Repair
from . import result as repairs
from .decision import Decision, Situation, decide
from .result import RepairResult

if TYPE_CHECKING:
    from ...module_utils._repair.survey import Survey

# It leaves room for the start of a reason in Slurm.
_LONGEST_FAULT = 180


def plan(host: Host, plan_only: bool) -> dict[str, Any]:
    """With `request`, the role _maintenance has to take the host up."""
    result = repairs.blank()
    try:
        with mark_unchanged_on_error():
            _Planner(host, result).plan(changes=not plan_only and not host.check_mode)
    except GpuFleetError as error:
        return {**results.as_failure(result, error), "pending": False, "request": None}
    failure = {"failed": True, "msg": result["message"]} if result["status"] == repairs.FAILED else {}
    return {**result, **failure}


def without_record(hook_reason: str, standing: Standing) -> OutOfService | None:
    """A node that our hook has drained, or that bears our marks, counts as out of service too."""
    if hook_reason:
        return {"owner": "the health hook", "phase": "drained", "since": "", "reason": hook_reason, "why": hook_reason}
    if standing.fault:
        return {"owner": OWNER, "phase": "marked", "since": standing.since, "reason": "", "why": standing.fault}
    return None


class _Planner:
    def __init__(self, host: Host, result: RepairResult) -> None:
        self._host, self._result = host, result
        self._options = Options(host)
        self._repair = Repair(host, self._options)

    def plan(self, changes: bool) -> None:
        result, seen = self._result, self._situation()
        self._describe(seen)
        decision = decide(seen)
        if decision.enters or (seen.survey["faults"] and not seen.others):
            decision = self._foresee(seen, decision)
        elif decision == Decision(repairs.OK) and seen.standing.fault and not seen.record:
            decision = self._lift_marks(changes)
        if decision.enters and not self._host.check_mode:
            require_writable(self._repair.evidence_root)
        result["pending"] = result["pending"] or decision.enters
        result["request"] = result["request"] if decision.enters and changes else None
        result["changed"] = result["changed"] or (result["pending"] and self._host.check_mode)
        results.conclude(result, decision.status, decision.message)

    def _situation(self) -> Situation:
        options = self._options
        survey = self._survey(claims.run_id(os.getppid()))
        if survey["other_run"] and (options.released or claims.has_ended(survey["other_run"])):
            survey = self._survey(survey["other_run"])
        return Situation(
            survey=survey,
            record=Record(**survey["record"]) if survey["record"] else None,
            standing=self._repair.cluster().standing() if options.scheduler == KUBERNETES else Standing(),
            options=self._repair.node_options,
            has_scheduler=options.scheduler != NONE,
            drain_ok=options.drain_ok,
            released=options.released,
        )

    def _survey(self, void_run: str) -> Survey:
        slurm = self._repair.settings.slurm._asdict() if self._options.scheduler == SLURM else None
        arguments = {**self._repair.module_options, "slurm": slurm, "void_run": void_run, **binding_option()}
        return cast("Survey", self._host.call("_repair", arguments)["survey"])

    def _describe(self, seen: Situation) -> None:
        result, survey, faults = self._result, seen.survey, seen.survey["faults"]
        result["scheduler"] = self._options.scheduler
        result["out_of_service"] = (
            records.summary(seen.record) if seen.record else without_record(survey["hook_reason"], seen.standing)
        )
        if seen.standing.upgrade:  # Without a driver, every check fails.
            return
        result["fault"] = headline(faults, _LONGEST_FAULT) if faults else ""
        result["remedy"], result["driver_version"] = survey["remedy"], survey["driver_version"]
        result["kinds"] = sorted({f"{fault['check']} {fault['code'] or ''}".strip() for fault in faults})
        result["starts"] = bool(faults) and not seen.released and (seen.is_quarantined or not seen.is_ours)
        result["new"] = bool(faults) and not (seen.record or seen.standing.fault or seen.others)

    def _foresee(self, seen: Situation, decision: Decision) -> Decision:
        """The flow knows the jobs in the way, and what would keep it from taking the node up."""
        result = self._result
        is_out = result["out_of_service"] is not None
        request = result["request"] = {"owner": OWNER, "fault": result["fault"], "is_out": is_out}
        foreseen = drive(self._host, request, plan_only=True)
        if foreseen["status"] == results.FAILED:
            return Decision(repairs.FAILED, foreseen["message"])
        result["jobs"], result["idle_at"], result["limited"] = (foreseen[key] for key in ("jobs", "idle_at", "limited"))
        if not foreseen["pending"] and decision.enters:
            return Decision(foreseen["status"], foreseen["message"])
        is_remedy = decision.status == repairs.REPAIRED and not seen.released
        if is_remedy and result["jobs"] and (seen.options.only_idle or (seen.has_scheduler and not seen.drain_ok)):
            how = "gpufleet_drain_ok waits for them" if seen.has_scheduler else "gpufleet_scheduler: none ignores them"
            jobs = results.jobs_text(result["jobs"])
            return Decision(repairs.DEFERRED, f"It has jobs ({jobs}). Run again when it is idle; {how}.")
        result["needs_drain"] = decision.enters and not is_out
        if self._host.check_mode:
            result["drained"] = result["needs_drain"] and seen.has_scheduler
            result["rebooted"] = is_remedy and result["remedy"] in RESTARTS
        return decision

    def _lift_marks(self, changes: bool) -> Decision:
        """The node was marked, could not be drained, and has got well without us."""
        result = self._result
        result["pending"] = not changes
        if not changes:
            return Decision(repairs.REPAIRED, "It shows no fault, so its marks in Kubernetes would go.")
        self._repair.cluster().mark("", "", tainted=False)
        result["changed"], result["out_of_service"] = True, None
        return Decision(repairs.REPAIRED, "It shows no fault, so its marks in Kubernetes are lifted.")
