"""The controller's side of the flow: it does the steps that a node hands back, or passes them on to the role."""

from __future__ import annotations

import time
from typing import Any, Mapping, TypedDict

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._base import maintenance_record as records
from ...module_utils._base.errors import GpuFleetError, mark_unchanged_on_error
from ...module_utils._base.maintenance_record import Record
from ...module_utils._maintenance import claims, steps
from ...module_utils._maintenance.flow import Position
from ...module_utils._maintenance.scheduler import KUBERNETES, SCHEDULER_STEPS, Scheduler, ask, idle_at
from ...module_utils._maintenance.steps import Outcome
from .._actions.binding import binding_option
from .._actions.command import send
from .._kubernetes.scheduler import connect
from . import result as results
from .options import Host, Options
from .owners import work_for
from .result import HostResult

# A wait is split into rounds, so that no connection stays silent for long.
ROUND_SECONDS = 45
_REFUSALS = (steps.NO_CONSENT, steps.HAS_JOBS, steps.AT_LIMIT, steps.OTHER_RUN, steps.OTHER_OWNER)


class Progress(TypedDict):
    """What one task leaves to the next."""

    result: HostResult
    step: str
    deadline: float | None
    deferral: str
    # The node was in quarantine before, and this run has only looked whether it is fit.
    only_rechecks: bool


def drive(
    host: Host,
    request: Mapping[str, Any],
    plan_only: bool = False,
    goes_on: bool = False,
    confirms: bool = False,
    failure: str = "",
) -> dict[str, Any]:
    """`failure` is that of the role's last task, or of the caller's own work."""
    progress = host.variable("_maintenance_result")["progress"] if goes_on else None
    result = progress["result"] if progress else results.blank()
    result["warnings"] = []
    try:
        with mark_unchanged_on_error():
            flow = Flow(host, Options(host), request, result, progress)
        if confirms:
            return flow.confirm()
        if request.get("part") == "check_mig":
            return flow.check_mig()
        if request.get("part") == "within":
            return flow.drain_within()
        if plan_only or host.check_mode:
            return flow.foresee()
        return flow.go_on(failure) if progress else flow.begin(failure)
    except GpuFleetError as error:
        return {**results.as_failure(result, error), "next": None}
    except AnsibleConnectionFailure as error:
        if not progress:
            raise
        # As a failure. Ansible would end the run without its summary if all hosts of a batch became unreachable.
        lost = GpuFleetError(f"{failure or error} The host does not answer, so it stays out of service.")
        return {**results.as_failure(result, lost), "next": None}


class Flow:
    def __init__(
        self, host: Host, options: Options, request: Mapping[str, Any], result: HostResult, progress: Progress | None
    ) -> None:
        self._host = host
        self._options = options
        self._work = work_for(host, options, request)
        self._run = self._work.run
        self._result = result
        self._plan = request.get("plan") or {"changes": [], "pending": [], "reboot_required": False}
        self._progress = progress or Progress(result=result, step="", deadline=None, deferral="", only_rechecks=False)
        self._polls = progress is not None
        self._reply: dict[str, Any] = {}
        if not progress:
            options.drain_seconds(self._run.scheduler)  # Bad input has to show before the drain.
            result["scheduler"] = self._run.scheduler
            if request.get("applied"):
                result["changes"], result["changed"] = self._plan["changes"], request["applied"]["changed"]
                result["reboot_required"] = self._plan["reboot_required"]

    def check_mig(self) -> dict[str, Any]:
        self._host.call("_maintenance", self._arguments("check_mig"))
        return {"changed": False, "next": None}

    def confirm(self) -> dict[str, Any]:
        self._host.call("_maintenance", self._arguments("confirm"))
        return {"changed": False}

    def drain_within(self) -> dict[str, Any]:
        """Empties the node for a task inside an owner's work. That work keeps the record, and returns the node."""
        reply = self._host.call("_maintenance", self._arguments("join"))
        record, on_kubernetes = Record(**reply["record"]), self._run.scheduler == KUBERNETES
        if on_kubernetes:
            self._kubernetes().drain(record.reason)
        self._progress["deadline"] = time.time() + self._drain_seconds(record)
        deferral = None
        while not deferral:
            if on_kubernetes:
                jobs = self._kubernetes().wait(self._round())
            else:
                jobs = self._host.call("_maintenance", self._arguments("wait", wait_seconds=self._round()))["jobs"]
            self._result["jobs"] = jobs
            if not jobs:
                break
            deferral = self._timed_out(record)
        if deferral:
            results.conclude(self._result, results.DEFERRED, deferral.deferral)
        return {**self._result, "next": None, "drained_as": _drained_as(record)}

    def foresee(self) -> dict[str, Any]:
        result = self._result
        position = self._first_call("look")
        record, has_work = position.record, self._reply["has_work"]
        if has_work and self._run.scheduler == KUBERNETES:
            result["jobs"] = self._kubernetes().jobs()
        queued = steps.QUEUE_REBOOT in self._run.steps
        staying = [job for job in result["jobs"] if job["stays"]]
        if position.ended:
            self._conclude(position)
        elif has_work and staying and self._host.check_mode:
            text = f"As things stand, it cannot be emptied: {results.jobs_text(staying)}."
            results.conclude(result, results.DEFERRED, text)
        elif has_work:
            result["changed"], result["changes"] = True, self._plan["changes"]
            result["drained"] = position.step == steps.OPEN
            result["rebooted"], result["reboot_required"] = self._work.reboots and not queued, queued
            results.conclude(result, message=self._story(position))
        elif position.step == steps.RELEASE:
            result["changed"] = True
            results.conclude(result, message="A real run would return it to service, without any check.")
        elif record and self._reply["unfit"]:
            results.conclude(result, results.QUARANTINED, results.quarantine_text(self._reply["unfit"]))
        else:
            result["changed"] = True
            results.conclude(result, message="A real run would verify it and return it to service.")
        return {
            **result,
            **self._work.told,
            "next": None,
            "pending": not position.ended,
            "has_work": has_work,
            "needs_drain": position.step == steps.OPEN,
            "queued_reboot": queued and has_work,
            "idle_at": idle_at(result["jobs"]),
        }

    def _story(self, position: Position) -> str:
        jobs, queued = self._result["jobs"], steps.QUEUE_REBOOT in self._run.steps
        has_scheduler = self._run.scheduler != steps.NO_SCHEDULER
        parts = [f"drain it in {self._run.scheduler.capitalize()}"] if has_scheduler and not position.record else []
        if jobs and has_scheduler and not queued:
            seconds = self._options.drain_seconds(self._run.scheduler)
            parts.append(f"wait up to {seconds} s for its jobs ({results.jobs_text(jobs)})")
        parts.append(self._work.story)
        if self._work.reboots:
            parts.append("have Slurm reboot it once it is idle" if queued else "reboot it")
        text = f"A real run would {', '.join(parts)}, and verify it."
        return f"{text} It has jobs: {results.jobs_text(jobs)}." if jobs and (queued or not has_scheduler) else text

    def begin(self, failure: str) -> dict[str, Any]:
        position = self._first_call("begin", failure=failure)
        if self._reply["began"]:
            self._progress["only_rechecks"] = self._reply["only_rechecks"]
            self._result["drained"] = self._reply["began"] == steps.OPEN
            self._result["changed"] = self._result["changed"] or not self._reply["only_rechecks"]
        return self._continue(position)

    def go_on(self, failure: str) -> dict[str, Any]:
        step = self._progress["step"]
        if step == steps.WAIT:
            return self._continue(self._call("go_on", wait_seconds=self._round()))
        outcome = Outcome(step, failure=failure)
        if step == steps.BEFORE and self._options.switch("gpu_config_deferred"):
            outcome = Outcome(step, failure=failure, deferral="" if failure else "The site's tasks called it off.")
        self._result["rebooted"] = self._result["rebooted"] or (step == steps.REBOOT and not failure)
        return self._continue(self._report(outcome))

    def _continue(self, position: Position) -> dict[str, Any]:
        while not position.ended and position.record:
            step, record = position.step, position.record
            outcome: Outcome | None = None
            if step in self._work.controller_steps:
                outcome = self._work.controller_steps[step](record)
            elif step == steps.INSTALL or (step in SCHEDULER_STEPS and record.scheduler == KUBERNETES):
                outcome = self._do(step, record)
            elif step != steps.WAIT:
                return self._hand_to_role(position)
            if step == steps.WAIT and self._result["jobs"] and not (outcome and outcome.failure):
                outcome = self._timed_out(record)
                # The first task does not wait, so that every node of a batch drains while the first ones do.
                if not outcome and not self._polls:
                    return self._hand_to_role(position)
            position = self._report(outcome) if outcome else self._call("go_on", wait_seconds=self._round())
        self._conclude(position)
        is_new = self._result["status"] == results.QUARANTINED and not self._progress["only_rechecks"]
        has_failed = is_new or self._result["status"] == results.FAILED
        failure = {"failed": True, "msg": self._result["message"]} if has_failed else {}
        return {**self._result, **failure, **self._work.told, "next": None, "drained_as": _drained_as(position.record)}

    def _do(self, step: str, record: Record) -> Outcome:
        try:
            if step == steps.INSTALL and self._work.settings.desired.command:
                send(self._host.call, self._work.settings.desired.command)
                return Outcome(step)
            answer = ask(self._kubernetes(), step, record, self._round() if self._polls else 0)
        except GpuFleetError as error:
            return Outcome(step, failure=str(error))
        if step == steps.WAIT:
            self._result["jobs"] = answer.jobs
        self._result["warnings"] += answer.warnings
        return answer.outcome

    def _round(self) -> float:
        deadline = self._progress["deadline"]
        return max(0, min(ROUND_SECONDS, deadline - time.time())) if deadline else 0

    def _drain_seconds(self, record: Record) -> int:
        return 0 if self._work.settings.only_idle else self._options.drain_seconds(record.scheduler)

    def _timed_out(self, record: Record) -> Outcome | None:
        seconds = self._drain_seconds(record)
        deadline = self._progress["deadline"] = self._progress["deadline"] or time.time() + seconds
        jobs = self._result["jobs"]
        if any(job["stays"] for job in jobs):
            return Outcome(steps.WAIT, deferral=f"It cannot be emptied: {results.jobs_text(jobs)}.")
        if time.time() >= deadline:
            return Outcome(steps.WAIT, deferral=f"It still had jobs after {seconds} s: {results.jobs_text(jobs)}.")
        return None

    def _hand_to_role(self, position: Position) -> dict[str, Any]:
        self._progress["step"], self._progress["result"] = position.step, self._result
        if position.step != steps.WAIT:
            self._progress["deadline"] = None  # A later wait has its own time.
        return {
            **self._result,
            "next": position.step,
            "needs_empty_node": bool(position.record and steps.needs_empty_node(position.record)),
            "tasks": self._work.task_files.get(position.step),
            "plan": self._plan,
            "drained_as": _drained_as(position.record),
            "progress": self._progress,
        }

    def _conclude(self, position: Position) -> None:
        result, step, record = self._result, position.step, position.record
        if position.failure and step != steps.QUARANTINE:
            stays = " The node stays out of service, and the next run goes on from here." if record else ""
            results.conclude(result, results.FAILED, position.failure + stays)
        elif step == steps.QUARANTINE and record:
            results.conclude(result, results.QUARANTINED, results.quarantine_text(record.why))
        elif step == steps.GIVE_UP:
            stays = " It stays out of service, and the next run goes on from here." if record else ""
            result["changed"] = result["drained"] = result["drained"] and record is not None
            results.conclude(result, results.DEFERRED, self._progress["deferral"] + stays)
        elif step == steps.AWAIT_REBOOT:
            result["reboot_required"] = True
            results.conclude(result, message="Slurm reboots it once it is idle. It returns when it has been verified.")
        elif step in _REFUSALS:
            # A run that had nothing to take the node out for has done its part.
            had_work = self._reply.get("has_work", True)
            result["limited"] = step == steps.AT_LIMIT
            message = results.refusal_text(step, record, result["jobs"])
            is_quarantined = record and record.phase == records.QUARANTINED
            status = results.QUARANTINED if is_quarantined else results.DEFERRED if had_work else None
            results.conclude(result, status, message)
        else:
            result["changed"] = result["changed"] or step == steps.RESUME
            results.conclude(result)

    def _report(self, outcome: Outcome) -> Position:
        self._progress["deferral"] = outcome.deferral or self._progress["deferral"]
        return self._call("go_on", outcome=outcome._asdict())

    def _first_call(self, operation: str, **more: Any) -> Position:
        """Only the controller can tell that a run of its own has ended, as after Ctrl-C."""
        position = self._call(operation, **more)
        if position.step == steps.OTHER_RUN and position.record and claims.has_ended(position.record.run):
            return self._call(operation, ended_run=position.record.run, **more)
        return position

    def _call(self, operation: str, **more: Any) -> Position:
        reply = self._reply = self._host.call("_maintenance", self._arguments(operation, **more))
        record = reply["record"] and Record(**reply["record"])
        result = self._result
        result["out_of_service"] = records.summary(record) if record else None
        result["scheduler"] = record.scheduler or result["scheduler"] if record else result["scheduler"]
        result["changes"] = result["changes"] + reply["changes"]
        result["warnings"] = list(dict.fromkeys(result["warnings"] + reply["notes"]))
        for name, report in reply["reports"].items():
            result["reports"][name] = result["reports"].get(name, []) + report if isinstance(report, list) else report
        if reply["reboot_required"] is not None:
            result["reboot_required"] = reply["reboot_required"]
        if reply["jobs"] is not None:
            result["jobs"] = reply["jobs"]
        return Position(reply["step"], record, reply["ended"], reply["failure"])

    def _arguments(self, operation: str, **more: Any) -> dict[str, Any]:
        return {
            "operation": operation,
            "run": self._run._asdict(),
            "settings": self._work.settings.to_json(),
            "library_path": self._options.library_path or self._host.variable("slurm_gres_library_path") or None,
            **binding_option(),
            **more,
        }

    def _kubernetes(self) -> Scheduler:
        return connect(self._host.variable, self._options.name)


def _drained_as(record: Record | None) -> str:
    return record.other_reason or record.reason if record else ""
