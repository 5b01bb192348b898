"""The calls that the controller makes to a node, each from its options to its reply."""

from __future__ import annotations

from typing import Any, Mapping

from .._base.errors import mark_unchanged_on_error
from .._base.maintenance_record import QUARANTINED
from . import flow, steps
from .flow import Position
from .node import Node
from .steps import Outcome, Run


def operate(node: Node, params: Mapping[str, Any]) -> dict[str, Any]:
    operation, run = params["operation"], Run(**params["run"])
    if operation == "check_mig":
        with mark_unchanged_on_error():
            node.check_mig()
        return {}
    if operation == "join":
        return {"record": flow.join(run, node)._asdict()}
    if operation == "confirm":
        flow.confirm(run, node)
        return {}
    if operation == "wait":
        return {"jobs": node.slurm().wait(node.wait_seconds)}
    if operation == "go_on":
        return _reply(node, flow.go_on(run, node, params["outcome"] and Outcome(**params["outcome"])))
    run, position = flow.look(run, node, params["ended_run"])
    record = position.record
    first = {"has_work": bool(run.steps) and position.step != steps.RELEASE, "began": None}
    only_verifies = position.step == steps.TAKE_UP and not run.steps
    if operation == "look":
        unfit = node.why_unfit(record, check=True) if record and only_verifies else ""
        return {**_reply(node, position), **first, "unfit": unfit}
    if not position.ended:
        position = flow.begin(run, node, position.step, params["ended_run"])
    if position.ended:
        return {**_reply(node, position), **first}
    only_rechecks = only_verifies and not params["failure"] and bool(record and record.phase == QUARANTINED)
    failed = Outcome(steps.HAND_OVER, failure=params["failure"]) if params["failure"] else None
    return {
        **_reply(node, flow.go_on(run, node, failed)),
        **first,
        "began": position.step,
        "only_rechecks": only_rechecks,
    }


def _reply(node: Node, position: Position) -> dict[str, Any]:
    return {
        **position._asdict(),
        "record": position.record and position.record._asdict(),
        "changes": node.changes,
        "reboot_required": node.reboot_required,
        "jobs": node.jobs,
        "reports": node.reports,
        "notes": node.warnings,
    }
