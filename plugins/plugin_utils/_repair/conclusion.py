"""A host's last task in a repair: what the flow's end means, and the case's summary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, cast

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._base import maintenance_record as records
from ...module_utils._base.errors import GpuFleetError
from ...module_utils._health.findings import NONE
from ...module_utils._maintenance.repair import REPORT
from ...module_utils._maintenance.scheduler import KUBERNETES
from ...module_utils._repair.ladder import in_words
from .._maintenance import result as results
from .._maintenance.options import Host, Options
from .._maintenance.repair import Repair, obstacle_of
from . import result as repairs
from .plan import without_record
from .result import RepairResult

if TYPE_CHECKING:
    from ...module_utils._maintenance.repair import Report

_NO_REPORT: Report = {"since": "", "attempts": [], "needs": "", "remedy": NONE, "swapped": False, "awaits_swap": False}
_CONDITION_REASONS = {repairs.QUARANTINED: "Quarantined", repairs.NEEDS_CONSENT: "NeedsConsent"}


def conclude(host: Host, planned: Mapping[str, Any], ended: Mapping[str, Any]) -> dict[str, Any]:
    """`planned` is the result of the first task, and `ended` that of the flow."""
    merged = {key: planned.get(key, blank) for key, blank in repairs.blank().items()}
    merged.update({key: ended[key] for key in results.blank() if key in ended}, pending=False, warnings=[])
    result = cast(RepairResult, merged)
    report: Report = result["reports"].get(REPORT, _NO_REPORT)
    result["remedies"] = [attempt["remedy"] for attempt in report["attempts"]]
    result["remedy"] = report["remedy"] if report["needs"] else result["remedy"]
    options = Options(host)
    if ended.get("next") or "status" not in ended:
        results.conclude(result, repairs.FAILED, ended.get("msg") or "A task failed. The next run goes on from here.")
    else:
        results.conclude(result, *_outcome(result, report, options.released))
    repair = Repair(host, options)
    for finish in (_finish_case, _update_marks):
        try:
            finish(repair, result, report)
        except (GpuFleetError, AnsibleConnectionFailure) as error:
            result["warnings"] = [*result["warnings"], str(error)]
    return {**result, "request": None, "reports": {}}


def _outcome(result: RepairResult, report: Report, released: bool) -> tuple[str, str]:
    record = result["out_of_service"]
    if result["status"] == results.QUARANTINED and record:
        return repairs.QUARANTINED, repairs.quarantine_text(record["why"], report["awaits_swap"])
    if result["status"] == results.DEFERRED and record and record["why"]:
        status = repairs.NEEDS_CONSENT if report["needs"] else repairs.DEFERRED
        return status, f"{record['why']} It stays out of service."
    if result["status"] in (results.FAILED, results.DEFERRED, results.QUARANTINED):
        return result["status"], result["message"]
    if released and not report["since"]:
        return repairs.REPAIRED, "It has returned on your word."
    if report["swapped"]:
        return repairs.REPAIRED, "It passes with its new board, and has returned."
    after = f" after {in_words(result['remedies'])}" if result["remedies"] else ""
    return repairs.REPAIRED, f"It passes{after}, and has returned."


def _finish_case(repair: Repair, result: RepairResult, report: Report) -> None:
    record = result["out_of_service"]
    folder = repair.case_folder(report["since"] or (record["since"] if record else ""))
    if not folder.stages():
        return
    result["evidence"] = str(folder.path)
    if record and result["status"] == repairs.QUARANTINED:
        repair.keep_evidence(record["since"])
    # A deferral's message may name jobs, and the summary goes to the vendor.
    told = result["status"] in (repairs.REPAIRED, repairs.QUARANTINED) and (report["awaits_swap"] or not record)
    outcome = result["message"] if told else "The node is out of service, and its repair has not ended."
    if report["since"]:
        folder.sum_up(report["attempts"], outcome)


def _update_marks(repair: Repair, result: RepairResult, report: Report) -> None:
    """The marks go with the node's return. Those that stay say where the repair stopped."""
    if result["scheduler"] != KUBERNETES or result["status"] == repairs.REPAIRED:
        return
    record = result["out_of_service"]
    if result["status"] == repairs.DEFERRED and record and record["phase"] != records.DEFERRED:
        return  # Another run has taken the node, and the marks are its own.
    standing = repair.cluster().standing()
    if (report["since"] or standing.fault) and not obstacle_of(standing):
        message = f"{result['fault']} {result['message']}" if result["status"] != repairs.QUARANTINED else ""
        repair.mark(_CONDITION_REASONS.get(result["status"], "Deferred"), message.strip() or result["message"])
    result["out_of_service"] = record or without_record("", repair.cluster().standing())
