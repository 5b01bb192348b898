"""From a policy and a survey to the writes that it takes. Planning changes nothing."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from ._errors import GpuFleetError, Invalid, Unsupported
from ._gpu import Gpu, name_warnings
from ._nvml import GPU_IS_LOST, NvmlError
from ._policy import Policy
from ._select import select
from ._settings.base import Lifetime, Seen, Setting
from ._settings.power import ceiling, watts
from ._settings.table import MIG, PERSISTENCE_MODE, POWER_LIMIT, SETTINGS
from ._survey import Survey


class Step(NamedTuple):
    """One setting of one GPU, as it is and as it should be."""

    gpu: Gpu
    setting: Setting[Any]
    seen: Seen
    target: Any

    @property
    def changes(self) -> bool:
        return self.target != self.seen.value

    def entry(self) -> dict[str, Any]:
        return self.gpu.entry(
            setting=self.setting.name,
            before=self.setting.show(self.seen.value),
            after=self.setting.show(self.target),
            disruptive=self.setting.disrupts(self.target, self.seen),
        )


class Plan:
    """The steps in their order, and everything that stands in the way, as rows of a result."""

    def __init__(self, policy: Policy, survey: Survey) -> None:
        self.policy = policy
        self.survey = survey
        self.steps: list[Step] = []
        self.misses: list[dict[str, Any]] = []
        self.unsupported: list[dict[str, Any]] = []
        self.lost: list[dict[str, Any]] = []
        self.held: list[dict[str, Any]] = []
        self.warnings: list[str] = []

    def miss(self, gpu: Gpu, setting: Setting[Any] | None, text: str) -> None:
        self.misses.append(gpu.entry(setting=setting and setting.name, message=f"{gpu.label}: {text}"))

    def lose(self, gpu: Gpu, reason: str) -> None:
        if any(row["index"] == gpu.index for row in self.lost):
            return
        self.lost.append(gpu.entry(reason=reason))
        if self.policy.skip_lost:
            self.warnings.append(f"{gpu.label} {reason}. It was skipped.")
        else:
            self.miss(gpu, None, f"it {reason}. Select the healthy GPUs, or set on_lost: skip.")

    def refuse(self, gpu: Gpu, setting: Setting[Any], error: GpuFleetError) -> None:
        """Files an error under the heading that it belongs to."""
        if isinstance(error, Unsupported):
            reason = f"{setting.why_unsupported(str(error))} (driver {self.survey.driver_version})"
            self.unsupported.append(gpu.entry(setting=setting.name, reason=reason))
            if not self.policy.skip_unsupported:
                self.miss(
                    gpu, setting, f"{setting.key} is not supported: {reason}. on_unsupported: skip leaves it out."
                )
        elif isinstance(error, NvmlError) and error.code == GPU_IS_LOST:
            self.lose(gpu, f"is lost: {error}")
        else:
            self.miss(gpu, setting, str(error) if isinstance(error, Invalid) else f"{setting.key}: {error}.")


def make_plan(policy: Policy, survey: Survey, enforce_cap: bool = False) -> Plan:
    """A power cap always bounds a wish. With `enforce_cap` it also lowers GPUs for which the policy has none."""
    plan = Plan(policy, survey)
    selection = select(policy.base.selector, survey.gpus)
    plan.misses += [{"index": None, "uuid": None, "setting": None, "message": text} for text in selection.unmatched]
    plan.warnings += name_warnings(survey.gpus)
    for gpu in survey.gpus:
        selected = gpu in selection.gpus
        if not gpu.error:
            steps = _steps(plan, gpu, policy.wishes(gpu) if selected else {})
            plan.steps += _capped(plan, gpu, steps, enforce_cap)
        elif selected:
            plan.lose(gpu, gpu.error)
        else:
            plan.warnings.append(f"{gpu.label} {gpu.error}. It was not selected.")
    lost = {row["index"] for row in plan.lost}
    plan.steps = sorted((step for step in plan.steps if step.gpu.index not in lost), key=_rank)
    _warn_of_short_lives(plan)
    return plan


def _steps(plan: Plan, gpu: Gpu, wishes: dict[str, Any]) -> list[Step]:
    steps: list[Step] = []
    for setting in SETTINGS:
        reason = plan.survey.held.get((gpu.uuid or "", setting.key))
        if setting.key in wishes and reason:
            plan.held.append(gpu.entry(setting=setting.name, reason=reason))
        elif setting.key in wishes:
            try:
                seen = plan.survey.see(gpu, setting)
                target = setting.resolve(wishes[setting.key], seen)
                if setting.under_mig(target) != target and _will_have_mig(gpu, steps):
                    raise Unsupported(f"MIG is on, and rules out the value {str(setting.show(target)).lower()}")
                steps.append(Step(gpu, setting, seen, target))
                continue
            except GpuFleetError as error:
                plan.refuse(gpu, setting, error)
        steps += _forced_by_mig(plan, gpu, setting, steps)
    return steps


def _will_have_mig(gpu: Gpu, steps: list[Step]) -> bool:
    for step in steps:
        if step.setting is MIG:
            return step.target.enabled or MIG.awaits_reboot(step.target, step.seen)
    return gpu.mig_enabled()


def _forced_by_mig(plan: Plan, gpu: Gpu, setting: Setting[Any], steps: list[Step]) -> list[Step]:
    """What turning MIG on does to a setting anyway, as a step: so it is reported, and can be undone."""
    if any(step.setting is MIG and step.target.enabled and not step.seen.value.enabled for step in steps):
        with contextlib.suppress(GpuFleetError):
            seen = plan.survey.see(gpu, setting)
            if setting.under_mig(seen.value) != seen.value:
                return [Step(gpu, setting, seen, setting.under_mig(seen.value))]
    return []


def _capped(plan: Plan, gpu: Gpu, steps: list[Step], enforce: bool) -> list[Step]:
    cap = plan.survey.cap
    wished = next((step for step in steps if step.setting is POWER_LIMIT), None)
    if cap is None or not (wished or enforce):
        return steps
    try:
        seen = plan.survey.see(gpu, POWER_LIMIT)
    except GpuFleetError as error:
        plan.warnings.append(f"{gpu.label}: the power cap of {cap} cannot be applied: {error}.")
        return steps
    most = ceiling(cap, seen)
    if (wished.target if wished else seen.value) <= most:
        return steps
    plan.warnings.append(f"{gpu.label}: a power cap of {cap} is in force, and holds power_limit at {watts(most)} W.")
    return [*(step for step in steps if step is not wished), Step(gpu, POWER_LIMIT, seen, most)]


def _rank(step: Step) -> tuple[float, int]:
    rank: float = SETTINGS.index(step.setting)
    if step.setting is PERSISTENCE_MODE and not step.target:
        rank = len(SETTINGS)
    elif step.setting.under_mig(step.seen.value) != step.seen.value:
        rank = SETTINGS.index(MIG) - 0.5  # Once MIG is on, this could be neither written nor undone.
    return rank, step.gpu.index


def _warn_of_short_lives(plan: Plan) -> None:
    persistence = {step.gpu: step.target for step in plan.steps if step.setting is PERSISTENCE_MODE}
    exposed = []
    for step in plan.steps:
        if step.setting.lifetime is Lifetime.VOLATILE:
            with contextlib.suppress(GpuFleetError):
                if not persistence.get(step.gpu, plan.survey.see(step.gpu, PERSISTENCE_MODE).value):
                    exposed.append(step)
    if exposed:
        indices = ", ".join(map(str, sorted({step.gpu.index for step in exposed})))
        names = ", ".join(dict.fromkeys(step.setting.name for step in exposed))
        plan.warnings.append(
            f"Persistence mode is off on GPU {indices}, so {names} will not last: the driver forgets these settings "
            "when its last client leaves. Set persistence_mode: true."
        )
