"""Lifts the cap. Its records go only when every GPU is back, so that a second run finishes what the first could not."""

from __future__ import annotations

import contextlib
import os

from .._base.errors import FileError, GpuFleetError, UnknownVersion, mark_unchanged_on_error
from .._base.files import os_errors_as_messages
from .._base.locks import writer_lock
from .._nvml.session import NvmlOptions
from .._nvml.worker import Supervisor
from .._policy.ceiling import PowerRule, load_rule
from .._policy.power_records import CAP, LIFTED_CAP, load_cap, remove_requests
from .._policy.settings.power import watts
from . import node
from .limits import State, adjust, own_limit, read_again
from .result import CapResult, cap_result


def lift_cap(nvml_options: NvmlOptions, check: bool) -> CapResult:
    if CAP.exists() or LIFTED_CAP.exists():
        with mark_unchanged_on_error(), writer_lock(check):
            result = _lift(Supervisor(nvml_options), check)
    else:
        result = cap_result([], _below_their_limits(nvml_options))
    if not check:
        node.remove_timer()
    return result


def end_cap_if_over(nvml_options: NvmlOptions) -> CapResult | None:
    """For the timer. None if there is nothing to do yet."""
    result = None
    if _is_over():
        with writer_lock():
            if _is_over():  # A new cap may have come while we waited.
                result = _lift(Supervisor(nvml_options).avoid_stuck(), check=False)
    node.remove_timer(from_service=True)
    return result


def _is_over() -> bool:
    cap = load_cap()
    return cap.is_over() if cap else LIFTED_CAP.exists()


def _lift(supervisor: Supervisor, check: bool) -> CapResult:
    was_in_force = CAP.exists()
    rule = _without_cap(check)
    notes = []
    if rule.ended_cap_damaged:
        notes.append("The cap's file was damaged. A GPU with no other record gets its policy's limit, or its default.")
    try:
        read_rule = (lambda: rule) if check else load_rule
        outcomes = adjust(supervisor, own_limit(rule, notes), read_rule, check, may_raise=True)
    except GpuFleetError as error:
        error.message += " The cap is no longer in force, but the GPUs may still be at it, so lift it again."
        error.result["changed"] = was_in_force
        raise
    result = cap_result(outcomes if check else read_again(supervisor, outcomes), notes)
    result["changed"] = result["changed"] or was_in_force
    result["still_capped"] = [one.row(one.problem) for one in outcomes if one.state in (State.LOST, State.FAILED)]
    problems = [*(one.problem for one in outcomes if one.state is State.FAILED), *map(str, rule.unreadable)]
    if problems:
        raise GpuFleetError(f"{' '.join(problems)} The earlier limits stay on record, so lift it again.", **result)
    if result["still_capped"]:
        result["warnings"] += [f"{row['reason']} Lift the cap again once it is back." for row in result["still_capped"]]
    elif not check:
        result["warnings"] += forget_limits(lifted=True)
    return result


def _without_cap(check: bool) -> PowerRule:
    """Takes the cap out of force, and gives the rule that is left."""
    try:
        CAP.lasting.check_version()
    except UnknownVersion:
        raise
    except FileError:
        pass  # It counts as damaged.
    if not check:
        for cap, lifted in ((CAP.lasting, LIFTED_CAP.lasting), (CAP.spare, LIFTED_CAP.spare)):
            with os_errors_as_messages("rename", cap.path), contextlib.suppress(FileNotFoundError):
                if os.path.lexists(cap.path):
                    cap.path.replace(lifted.path)
        return load_rule()
    rule = load_rule()
    try:
        return rule._replace(cap=None, ended_cap=load_cap() or rule.ended_cap)
    except FileError:
        return rule._replace(ended_cap_damaged=True, unreadable=rule.unreadable[1:])


def forget_limits(lifted: bool) -> list[str]:
    """Drops the records that no cap or budget needs any more, once every GPU is read back. Returns warnings."""
    try:
        if lifted:
            LIFTED_CAP.remove()
        if not any(load_rule()):
            remove_requests()
    except FileError as error:
        return [str(error)]
    return []


def _below_their_limits(nvml_options: NvmlOptions) -> list[str]:
    """A cap that could be stored nowhere has left no trace but the limits themselves."""
    rule = load_rule()
    own = own_limit(rule._replace(ended_cap_damaged=True), [])  # With no record, that is the policy's or the default.

    try:
        outcomes = adjust(Supervisor(nvml_options), own, lambda: rule, check=True, may_raise=True)
    except GpuFleetError:
        return []  # With no cap on record, a node without a working driver is no failure.
    low = [
        f"GPU {one.gpu} at {watts(one.before)} of {watts(one.after)} W" for one in outcomes if one.before < one.after
    ]
    if not low:
        return []
    return [f"No cap is on record, so these stay below their policy's or default limit: {', '.join(low)}."]
