"""A node's one answer to whether it needs a repair, and which. It changes no GPU."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Mapping, TypedDict

from .._base import maintenance_record as records
from .._base.maintenance_record import Record
from .._base.sysfs import attribute, sys_dir
from .._health.findings import NONE
from .._nvml.session import NvmlOptions
from .._slurm import node_state
from .._slurm.local_node import LocalNode
from . import assessment
from . import case as cases
from .options import RepairOptions

if TYPE_CHECKING:
    from .._health.findings import Finding


class Survey(TypedDict):
    record: dict[str, Any] | None
    # The run that is at work on the node. Its GPUs were not looked at then.
    other_run: str
    # The reason of a drain by our health hook, and of one by someone else.
    hook_reason: str
    other_reason: str
    faults: list[Finding]
    unchecked: str
    remedy: str
    why: str
    awaits_swap: bool
    driver_version: str | None


def survey(
    nvml_options: NvmlOptions,
    options: RepairOptions,
    slurm: Mapping[str, Any] | None,
    void_run: str,
    check: bool,
) -> Survey:
    """`slurm` says where to ask about drains. `void_run` is this run, or one that has ended."""
    record = records.load()
    found: Survey = {
        "record": record._asdict() if record else None,
        "other_run": "",
        "hook_reason": "",
        "other_reason": "",
        "faults": [],
        "unchecked": "",
        "remedy": NONE,
        "why": "",
        "awaits_swap": False,
        "driver_version": attribute(sys_dir() / "module/nvidia/version"),
    }
    # A look would hold the GPUs, and make the other run's reset fail.
    if record and record.run not in ("", void_run) and time.time() < record.claimed_until:
        return {**found, "other_run": record.run}
    if slurm:
        found["hook_reason"], found["other_reason"] = _drains(slurm, record)
    case = cases.load(record)
    restarts = list(filter(None, [cases.restart_since(case)]))
    if restarts:
        case = cases.with_attempt(case, restarts[0])
    sight = assessment.look(nvml_options, options, case, remember=not check)
    case = assessment.updated(case, sight)
    choice = assessment.choose(nvml_options, options, case, sight.faults, unentered=restarts)
    others = [fault for fault in sight.faults if fault not in choice.faults]
    return {
        **found,
        "faults": [*choice.faults, *others],
        "unchecked": sight.unchecked,
        "remedy": choice.remedy,
        "why": choice.why,
        "awaits_swap": bool(case.to_swap),
    }


def _drains(slurm: Mapping[str, Any], record: Record | None) -> tuple[str, str]:
    node = LocalNode(slurm["path"], slurm["prefix"], slurm["node"], slurm["guesses"], slurm["configless"])
    reason = node_state.reason_of(node.slurm.node(node.name))
    if reason and reason.startswith(records.HEALTH_HOOK_REASON):
        return reason, ""
    # Slurm writes a mismatch of gres over any reason, so then it counts who had the node first.
    is_ours = node_state.is_ours(reason) or (node_state.is_mismatch(reason) and record and not record.other_reason)
    return "", "" if is_ours else reason or ""
