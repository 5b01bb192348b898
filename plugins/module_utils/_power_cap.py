"""The emergency power cap. Each GPU stands alone, and no damaged file stands in the way."""

from __future__ import annotations

import contextlib
from typing import Any

from ._engine import reassuring
from ._errors import GpuFleetError, Invalid
from ._execute import each_alone, summary
from ._gpu import Gpu
from ._nvml import Driver, Nvml
from ._plan import Plan, Step
from ._policy import parse_policy
from ._report import report
from ._settings.power import IMPLAUSIBLE_WATTS, PowerWish, ceiling, parse_power, watts
from ._settings.table import PERSISTENCE_MODE, POWER_LIMIT
from ._store import BOOT_UNIT, POWER_CAP, load_policy, writer_lock
from ._survey import Survey, stored_cap
from ._text import shown, word
from ._worker import with_nvml

_FORGETS = "persistence mode is off, so the driver forgets the limit when the GPU's last client leaves"


def parse_cap(raw: Any, what: str = "limit") -> PowerWish | None:
    """None for off, which YAML makes false."""
    if word(raw) in ("off", "false"):
        return None
    with contextlib.suppress(Invalid):
        cap = parse_power(raw, "limit")
        most = {"W": IMPLAUSIBLE_WATTS - 1, "%": 100}.get(cap.unit, 0)
        if cap.unit == "min" or 0 < cap.amount <= most:
            return cap
    raise Invalid(
        f"{what} {shown(raw)} is no power cap. Allowed: watts above 0 and below {IMPLAUSIBLE_WATTS} (250), "
        'a share of the default limit up to 100% ("70%"), min, off.'
    )


def change_cap(raw: Any, driver: Driver, check: bool) -> dict[str, Any]:
    with contextlib.ExitStack() as stack:
        with reassuring():
            cap = parse_cap(raw)
            stack.enter_context(writer_lock(check))
        return _impose(cap, driver, check) if cap else _lift(driver, check)


def _earlier_limits() -> dict[str, int]:
    """Milliwatts by UUID, from before the first cap."""
    with contextlib.suppress(GpuFleetError):
        before = (POWER_CAP.load() or {"before": {}})["before"]
        return {uuid: limit for uuid, limit in before.items() if isinstance(limit, int)}
    return {}


def _limits(nvml: Nvml) -> Plan:
    """A plan that leaves each healthy GPU at its limit."""
    plan = Plan(parse_policy({"on_lost": "skip"}), Survey(nvml, None))
    for gpu in plan.survey.gpus:
        if gpu.error:
            plan.lose(gpu, gpu.error)
            continue
        try:
            seen = plan.survey.see(gpu, POWER_LIMIT)
            plan.steps.append(Step(gpu, POWER_LIMIT, seen, seen.value))
        except GpuFleetError as error:
            plan.refuse(gpu, POWER_LIMIT, error)
    return plan


def _carry_out(plan: Plan, check: bool, fleeting: list[Gpu]) -> dict[str, Any]:
    done = plan.steps if check else each_alone(plan)
    result = report(plan, done, written=not check)
    return {
        **{key: result[key] for key in ("changed", "changes", "lost", "warnings", "diff")},
        "watts_shed": watts(sum(step.seen.value - step.target for step in done if step.gpu not in fleeting)),
    }


def _impose(cap: PowerWish, driver: Driver, check: bool) -> dict[str, Any]:
    before = _earlier_limits()

    def job(nvml: Nvml) -> dict[str, Any]:
        plan = _limits(nvml)
        found = {str(step.gpu.uuid): step.seen.value for step in plan.steps}
        _store_if_possible(cap, {**found, **before}, check)
        plan.steps = [step._replace(target=min(step.target, ceiling(cap, step.seen))) for step in plan.steps]
        fleeting = [step.gpu for step in plan.steps if step.changes and not _persists(step.gpu)]
        result = _carry_out(plan, check, fleeting)
        reasons = {gpu.index: gpu.entry(reason=f"{gpu.label}: {_FORGETS}.") for gpu in fleeting}
        for row in plan.misses:
            reasons[row["index"]] = {"index": row["index"], "uuid": row["uuid"], "reason": row["message"]}
        for row in plan.lost:
            reasons[row["index"]] = {**row, "reason": f"GPU {row['index']} {row['reason']}."}
        return {**result, "uncapped": [row for _, row in sorted(reasons.items())]}

    # Stored first, so that a node whose driver is down is capped when that comes back.
    stored, problems = _store_if_possible(cap, before, check)
    try:
        result = with_nvml(driver, job)
    except GpuFleetError as error:
        error.args = (f"{error} {' '.join(problems) or 'The cap is stored, and applies when the policy next does.'}",)
        error.result["changed"] = stored
        raise
    result["warnings"] += problems + [row["reason"] for row in result["uncapped"]]
    if not BOOT_UNIT.exists():
        result["warnings"].append("The cap will not outlast a reboot: this node lacks the gpu_config role's boot unit.")
    return {**result, "changed": result["changed"] or stored, "power_cap": str(cap)}


def _store_if_possible(cap: PowerWish, before: dict[str, int], check: bool) -> tuple[bool, list[str]]:
    """Whether that was a change, and a warning if it failed: a full disk must not keep a GPU hot."""
    try:
        return POWER_CAP.save({"limit": str(cap), "before": before}, check), []
    except GpuFleetError as error:
        return False, [f"{error} So the cap is not stored, and the next run of the policy will undo it."]


def _persists(gpu: Gpu) -> bool:
    with contextlib.suppress(GpuFleetError):
        return PERSISTENCE_MODE.read(gpu)
    return True


def _restored(step: Step, before: dict[str, int]) -> int:
    with contextlib.suppress(GpuFleetError):
        policy = parse_policy(load_policy() or {})
        if any(term.matches(step.gpu) for term in policy.base.selector) and "power_limit" in policy.wishes(step.gpu):
            return POWER_LIMIT.resolve(policy.wishes(step.gpu)["power_limit"], step.seen)
    if step.gpu.uuid in before:
        return before[step.gpu.uuid]
    # This GPU was not there when the cap came. If it sits at the cap, a boot put it there from its default.
    with contextlib.suppress(GpuFleetError):
        cap = stored_cap()
        if cap and step.seen.value == ceiling(cap, step.seen):
            return max(step.seen.value, step.seen.limits["default"])
    return step.seen.value


def _lift(driver: Driver, check: bool) -> dict[str, Any]:
    lifted: dict[str, Any] = {"power_cap": None, "uncapped": []}
    if not POWER_CAP.path.exists():
        return {**lifted, "changed": False, "changes": [], "lost": [], "watts_shed": 0}
    before = _earlier_limits()

    def job(nvml: Nvml) -> dict[str, Any]:
        plan = _limits(nvml)
        plan.misses.clear()  # A GPU that cannot tell its limit was never capped.
        plan.steps = [step._replace(target=_restored(step, before)) for step in plan.steps]
        result = _carry_out(plan, check, [])
        if plan.misses:
            raise GpuFleetError(f"{summary(plan.misses)} The cap stays stored, so lift it again.", **result)
        return result

    result = with_nvml(driver, job)
    POWER_CAP.save(None, check)
    return {**result, **lifted, "changed": True}
