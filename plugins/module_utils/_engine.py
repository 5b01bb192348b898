"""The ways to run a policy. Each reads, plans for every GPU, and only then writes."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from . import _store
from ._errors import GpuFleetError
from ._execute import all_or_nothing, each_alone, summary
from ._nvml import Driver, Nvml
from ._plan import Plan, make_plan
from ._policy import parse_policy
from ._report import report
from ._survey import Survey, stored_cap
from ._worker import with_nvml


@contextlib.contextmanager
def reassuring() -> Iterator[None]:
    """Adds "Nothing was changed" to every error that does not itself say what state the GPUs are in."""
    try:
        yield
    except GpuFleetError as error:
        if not error.result.keys() & {"changed", "state_unknown"}:
            error.args = (f"{str(error).rstrip('.')}. Nothing was changed.".replace("?. N", "? N"),)
            error.result["changed"] = False
        raise


def checked_plan(nvml: Nvml, raw: dict[str, Any], enforce_cap: bool = False) -> Plan:
    """The plan for a policy, if every wish suits every selected board."""
    plan = make_plan(parse_policy(raw), Survey(nvml, stored_cap()), enforce_cap)
    if plan.misses:
        raise GpuFleetError(summary(plan.misses), unsupported=plan.unsupported, lost=plan.lost)
    return plan


def carry_out(plan: Plan, check: bool) -> dict[str, Any]:
    return report(plan, plan.steps if check else all_or_nothing(plan), written=not check)


def apply(raw: dict[str, Any], driver: Driver, check: bool = False) -> dict[str, Any]:
    """Applies a policy whole, or not at all."""

    def job(nvml: Nvml) -> dict[str, Any]:
        plan = checked_plan(nvml, raw)
        warn_of_reverts(plan)
        return carry_out(plan, check)

    with reassuring():
        parse_policy(raw)  # Bad input is the first thing to tell, before a missing driver or root.
        with _store.writer_lock(check):
            return with_nvml(driver, job)


def warn_of_reverts(plan: Plan) -> None:
    try:
        raw = _store.load_policy()
        stored = make_plan(parse_policy(raw), plan.survey).steps if raw else []
    except GpuFleetError as error:
        plan.warnings.append(f"The stored policy cannot be compared: {error}")
        return
    wanted = {(step.gpu, step.setting): step.setting.show(step.target) for step in stored}
    against = [
        f"{step.setting.key} on GPU {step.gpu.index}"
        for step in plan.steps
        if wanted.get((step.gpu, step.setting), step.setting.show(step.target)) != step.setting.show(step.target)
    ]
    if against:
        plan.warnings.append(
            f"The stored policy says otherwise, so this will be reverted at the next boot or drift correction: "
            f"{', '.join(against)}. To keep it, change gpu_config_policy and run the gpu_config role."
        )


def _lenient_plan(nvml: Nvml, raw: dict[str, Any] | None) -> Plan:
    """All that can be planned. A damaged policy does not cost the power cap, nor a damaged cap the policy."""
    cap, policy, damage = None, parse_policy({"on_lost": "skip"}), []
    try:
        cap = stored_cap()
    except GpuFleetError as error:
        damage.append(str(error))
    try:
        stored = _store.load_policy() if raw is None else raw
        policy = parse_policy(stored) if stored else policy
    except GpuFleetError as error:
        damage.append(f"The {'stored ' if raw is None else ''}policy cannot be used: {error}")
    plan = make_plan(policy, Survey(nvml, cap), enforce_cap=True)
    plan.misses += [{"index": None, "uuid": None, "setting": None, "message": text} for text in damage]
    return plan


def drift(nvml: Nvml, raw: dict[str, Any] | None = None) -> dict[str, Any]:
    """How the GPUs differ from a policy (by default the stored one) and the power cap. It only reads.

    The result is a module's, plus `misses`: what could not even be planned.
    """
    plan = _lenient_plan(nvml, raw)
    return {**report(plan, plan.steps, written=False), "misses": plan.misses}


def reapply(driver: Driver, disruptive: bool = True) -> dict[str, Any]:
    """The unattended run: each setting of the stored policy on each healthy GPU stands alone.

    The result is a module's, plus `misses`, and `postponed` for the disruptive changes that were left out.
    """

    def job(nvml: Nvml) -> dict[str, Any]:
        plan = _lenient_plan(nvml, None)
        postponed = [step for step in plan.steps if not disruptive and step.changes and step.entry()["disruptive"]]
        plan.steps = [step for step in plan.steps if step not in postponed]
        result = report(plan, each_alone(plan), written=True)
        return {**result, "misses": plan.misses, "postponed": [step.entry() for step in postponed]}

    with _store.writer_lock():
        try:
            result = with_nvml(driver, job)
        except GpuFleetError as error:
            _store.MISSES.save({"misses": [{"index": None, "uuid": None, "setting": None, "message": str(error)}]})
            raise
        _store.MISSES.save({"misses": result["misses"]} if result["misses"] else None)
    return result
