"""A repair as an owner of the flow: its variables, and the steps that the controller does for it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from ...module_utils._base.durations import duration
from ...module_utils._base.errors import GpuFleetError
from ...module_utils._base.maintenance_record import HEALTH_HOOK_REASON, Record
from ...module_utils._base.values import as_keyword, is_blank, parse_whole_number
from ...module_utils._maintenance import steps, verify
from ...module_utils._maintenance.repair import ASSESS, KEEP_EVIDENCE, MARK
from ...module_utils._maintenance.scheduler import KUBERNETES
from ...module_utils._maintenance.steps import Outcome
from ...module_utils._repair.case import OWNER
from ...module_utils._repair.ladder import POWER_CYCLE, Limits
from ...module_utils._repair.options import RepairOptions
from ...module_utils._slurm.node_state import as_reason
from .._actions.binding import binding_option
from .._actions.controller_action import report_folder
from .._evidence.folder import CaseFolder
from .._kubernetes.marks import Standing
from .._kubernetes.scheduler import Kubernetes, connect
from .options import OPERATOR_DRIVER, Host, Options
from .work import Work, new_run, site_files

REASON = "gpufleet: repair"
BUG_REPORT_SECONDS = 600


class Repair:
    """A playbook plans without the role, so the defaults stand here too."""

    def __init__(self, host: Host, options: Options) -> None:
        self._host, self._options = host, options
        # Consent under gpu_config's own name is for that role's changes.
        options.drain_ok = options.switch("gpufleet_drain_ok")
        self.power_cycle_tasks = options.task_file("gpufleet_power_cycle_tasks")
        self.sets_condition = options.switch("gpu_repair_condition", True)
        self.sets_taint = options.switch("gpu_repair_taint")
        name = "gpu_repair_bug_report_timeout"
        given = host.variable(name)
        self.bug_report_seconds = BUG_REPORT_SECONDS if is_blank(given) else duration(given, name, 0, 1800)
        self.settings = options.settings(None if options.switch("gpu_config_persist", True) else options.desired())
        level = "quick" if is_blank(host.variable("gpufleet_verify")) else options.verify
        self.node_options = RepairOptions(
            health=self.settings.health,
            limits=self._limits(),
            fails_on_warning=as_keyword(host.variable("slurm_health_drain_on")) == "warn",
            level="" if level == verify.HEALTH else level,
            reset_ok=options.switch("gpufleet_reset_ok"),
            reboot_ok=options.switch("gpufleet_reboot_ok"),
            only_idle=options.only_idle,
            driver_root=OPERATOR_DRIVER if options.operator_driver else "",
        )

    def _limits(self) -> Limits:
        def number(name: str, default: int, most: int) -> int:
            return parse_whole_number(self._host.variable(name), name, 1, most, default)

        usual = Limits()
        return Limits(
            # The ledger keeps 50 events of a board.
            resets=number("gpu_repair_max_resets", usual.resets, 5),
            reboots=number("gpu_repair_max_reboots", usual.reboots, 5),
            days=number("gpu_repair_window_days", usual.days, 365),
            has_power_cycle=bool(self.power_cycle_tasks),
        )

    @property
    def evidence_root(self) -> Path:
        return report_folder(self._host.variable("gpufleet_report_dir")) / "evidence"

    @property
    def module_options(self) -> dict[str, Any]:
        return {
            "options": self.node_options._asdict(),
            "library_path": self._options.library_path,
            "timeout": self._host.variable("gpufleet_health_timeout"),
        }

    def case_folder(self, since: str) -> CaseFolder:
        return CaseFolder(self.evidence_root, self._options.name, since)

    def keep_evidence(self, since: str) -> None:
        """Once for each stage of the case."""
        folder = self.case_folder(since)
        arguments = {**self.module_options, "kept": folder.stages(), "bug_report_seconds": self.bug_report_seconds}
        reply = self._host.call("_repair_evidence", {**arguments, **binding_option()})
        if reply["evidence"]:
            folder.keep(reply["stage"], reply["evidence"])
            folder.sum_up(reply["attempts"], "The repair is under way.")

    def cluster(self) -> Kubernetes:
        return connect(self._host.variable, self._options.name)

    def mark(self, reason: str, message: str, may_taint: bool = True) -> None:
        reason = reason if self.sets_condition else ""
        self.cluster().mark(reason, message if reason else "", self.sets_taint and may_taint)

    def evidence_step(self, record: Record) -> Outcome:
        try:
            self.keep_evidence(record.since)
        except GpuFleetError as error:
            return _stop(KEEP_EVIDENCE, record, f"The evidence could not be kept: {error}")
        return Outcome(KEEP_EVIDENCE)

    def mark_step(self, record: Record) -> Outcome:
        """The operator's pods do not tolerate the taint, and must come back. So an empty node has only its cordon."""
        try:
            obstacle = obstacle_of(self.cluster().standing())
            if not obstacle:
                fault = record.reason[len(REASON) :].lstrip(": ") or "It is being verified."
                self.mark("Repairing", fault, may_taint=steps.WAIT not in record.done)
        except GpuFleetError as error:
            obstacle = str(error)
        return _stop(MARK, record, obstacle) if obstacle else Outcome(MARK)


def obstacle_of(standing: Standing) -> str:
    if standing.upgrade:
        return f"The GPU Operator is upgrading its driver ({standing.upgrade})."
    return f"Someone else has it out of service: cordoned by {standing.cordoned_by}." if standing.cordoned_by else ""


def _stop(step: str, record: Record, why: str) -> Outcome:
    """It is no fault of the GPUs, so it quarantines nothing."""
    if record.taken_up or steps.DRAIN in record.done:
        return Outcome(step, deferral=why)
    return Outcome(step, failure=why, in_service=True)


def work(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    """The request comes from the plan, which has looked at consent. Each remedy looks at its own again."""
    repair = Repair(host, options)
    emptying = (steps.WAIT, *([steps.BEFORE] if options.before else []))
    todo: tuple[str, ...] = (KEEP_EVIDENCE, steps.DRAIN, ASSESS)
    if options.scheduler == KUBERNETES:  # It cordons only in the wait.
        todo = (KEEP_EVIDENCE, MARK, steps.DRAIN, *emptying, MARK, ASSESS)
    run = new_run(options, OWNER, as_reason(": ".join(filter(None, (REASON, request["fault"])))), todo)
    run = run._replace(
        scheduler=options.scheduler,
        consent=True,
        may_drain=run.may_drain or request["is_out"],
        takes_over=(HEALTH_HOOK_REASON,),
    )
    settings = repair.settings._replace(
        only_idle=False, verify=verify.HEALTH, work={"options": repair.node_options._asdict(), "emptying": emptying}
    )
    files = {**site_files(options), POWER_CYCLE: repair.power_cycle_tasks}
    return Work(run, settings, files, controller_steps={KEEP_EVIDENCE: repair.evidence_step, MARK: repair.mark_step})
