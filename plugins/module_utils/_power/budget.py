"""A node's part in the power budgets. The controller shares them out, and has every node lower before any raises."""

from __future__ import annotations

import contextlib
from typing import Mapping, TypedDict

from .._base.cpu import format_ranges
from .._base.errors import Damaged, GpuFleetError, mark_unchanged_on_error
from .._base.locks import writer_lock
from .._nvml.session import NvmlOptions
from .._nvml.worker import Supervisor
from .._policy.ceiling import PowerRule, load_rule
from .._policy.documents import POWER_BUDGET
from .._policy.power_records import Budget, load_budget, requested_uuids
from . import node
from .lift import forget_limits
from .limits import FORGETS, Outcome, PowerReport, State, adjust, own_limit, read_again, report


class GpuRange(TypedDict):
    """In milliwatts. `request` is the GPU's limit without cap and budget."""

    uuid: str
    minimum: int
    request: int
    maximum: int


class NodeReading(TypedDict):
    groups: dict[str, int]
    gpus: list[GpuRange]
    unknown: list[str]  # Why, for each GPU that tells no limit.


class ShareResult(PowerReport):
    must_raise: bool
    notes: list[str]


def read(nvml_options: NvmlOptions) -> NodeReading:
    budget, rule = _stored(), load_rule()
    outcomes = adjust(Supervisor(nvml_options), own_limit(rule, []), lambda: rule, check=True, may_raise=False)
    return {
        "groups": budget.groups if budget else {},
        "gpus": [
            {"uuid": str(one.uuid), "minimum": one.minimum, "request": one.request, "maximum": one.maximum}
            for one in outcomes
            if one.state is State.SET
        ],
        "unknown": [one.problem for one in outcomes if one.state is not State.SET],
    }


def lower(groups: Mapping[str, int], shares: Mapping[str, int], nvml_options: NvmlOptions, check: bool) -> ShareResult:
    """Stores the lower of each GPU's old and new share, and fails unless each GPU is read back at or below it."""
    with mark_unchanged_on_error(), writer_lock(check):
        old, new = _stored(), _budget(groups, shares)
        # A cap records requests too, and its lift finishes what a budget has left.
        left_over = not new and (POWER_BUDGET.path.exists() or (bool(requested_uuids()) and not load_rule().cap))
        if not new and not left_over:
            return {**report([], []), "must_raise": False, "notes": []}
        interim = new or old
        if old and new:
            lowest = {uuid: min(share, old.share(uuid) or share) for uuid, share in new.shares.items()}
            interim = Budget({**old.groups, **new.groups}, {**old.shares, **lowest})
        outcomes, result = _apply(interim, shares, nvml_options, check, may_raise=False)
    result["must_raise"] = interim != new or left_over or any(one.after < one.allowed for one in outcomes)
    return result


def finish(groups: Mapping[str, int], shares: Mapping[str, int], nvml_options: NvmlOptions, check: bool) -> ShareResult:
    """Stores the new shares, or removes the old ones where no group is left, and raises the GPUs to them."""
    with mark_unchanged_on_error(), writer_lock(check):
        outcomes, result = _apply(_budget(groups, shares), shares, nvml_options, check, may_raise=True)
        unfinished = [one.problem for one in outcomes if one.state in (State.LOST, State.FAILED)]
        if not groups and unfinished:
            result["notes"] += [f"{problem} Remove the budget again once it is back." for problem in unfinished]
        elif not groups and not check:
            result["warnings"] += forget_limits(lifted=False)
    return result


def _stored() -> Budget | None:
    with contextlib.suppress(Damaged):  # This run replaces it.
        return load_budget()
    return None


def _budget(groups: Mapping[str, int], shares: Mapping[str, int]) -> Budget | None:
    return Budget(dict(groups), dict(shares)) if groups else None


def _apply(
    budget: Budget | None, shares: Mapping[str, int], nvml_options: NvmlOptions, check: bool, may_raise: bool
) -> tuple[list[Outcome], ShareResult]:
    def read_rule() -> PowerRule:
        return load_rule()._replace(budget=budget)

    notes: list[str] = []
    request_of = own_limit(load_rule(), notes)
    stored = POWER_BUDGET.save(budget._asdict() if budget else None, check)
    supervisor = Supervisor(nvml_options)
    try:
        outcomes = adjust(supervisor, request_of, read_rule, check, may_raise)
    except GpuFleetError as error:
        error.result["changed"] = stored
        raise
    if not check:
        outcomes = read_again(supervisor, outcomes)
    if budget:
        notes += node.reboot_warnings("budget")
    if budget and node.command_is_old():
        notes.append(
            f"This node's gpufleet command is too old for budgets, and its next run undoes them. {node.UPGRADE}"
        )
    result: ShareResult = {**report(outcomes, notes), "must_raise": False, "notes": notes}
    result["changed"] = result["changed"] or stored
    problems = _problems(outcomes, shares)
    if may_raise:
        problems += map(str, load_rule().unreadable if not check else ())
    if problems:
        raise GpuFleetError(" ".join(problems), **result)
    return outcomes, result


def _problems(outcomes: list[Outcome], shares: Mapping[str, int]) -> list[str]:
    """A GPU without a share was counted at the maximum, so it needs no reading back."""
    problems, forgetful = [], []
    for one in outcomes:
        if one.state is State.FAILED and one.before:
            problems.append(one.problem)
        elif one.uuid and one.uuid in shares and one.state is State.SET:
            if not one.persistent and shares[one.uuid] < one.default:
                forgetful.append(one.gpu)
            elif one.after > shares[one.uuid]:
                problems.append(f"{one.label}: something else has raised its limit again.")
    if forgetful:
        problems.append(f"GPU {format_ranges(forgetful)}: {FORGETS}. Set persistence_mode: true.")
    unread = shares.keys() - {one.uuid for one in outcomes if one.before}
    return problems + [f"The limit of {uuid} could not be read back." for uuid in sorted(unread)]
