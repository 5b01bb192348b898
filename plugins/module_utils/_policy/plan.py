"""From a policy and a snapshot to the writes that it takes. Planning changes nothing."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import GpuFleetError, Invalid, Unsupported
from .._nvml.gpu import Gpu, name_warnings
from .._nvml.selector import name_hint, select
from .._nvml.session import NVML_ERRORS, Denied, GpuLost, NvmlError
from . import reset
from .parse import Policy
from .power_records import Request, has_request
from .settings.base import READ_ERRORS, Reading, Setting
from .settings.power import watts
from .settings.table import MIG, PERSISTENCE_MODE, POWER_LIMIT, SETTINGS
from .snapshot import NodeSnapshot

if TYPE_CHECKING:
    from .types import ChangeRow, PlanError, ReasonRow, SkippedRow


class Change(NamedTuple):
    """One setting of one GPU, as it is and as it should be.

    A power limit also has the request that the rule makes `target` of, and the request that this replaces.
    """

    gpu: Gpu
    setting: Setting[Any]
    reading: Reading
    target: Any
    request: Request | None = None
    earlier_request: Request | None = None

    @property
    def needed(self) -> bool:
        return self.target != self.reading.pending

    def entry(self) -> ChangeRow:
        return {
            "index": self.gpu.index,
            "uuid": self.gpu.uuid,
            "setting": self.setting.name,
            "before": self.setting.show(self.reading.pending),
            "after": self.setting.show(self.target),
            "disruptive": self.setting.disrupts(self.target, self.reading),
        }


def node_error(message: str) -> PlanError:
    return {"index": None, "uuid": None, "setting": None, "message": message}


class Plan:
    """The changes in their order, and everything that stands in the way, as rows of a result."""

    def __init__(self, policy: Policy, snapshot: NodeSnapshot) -> None:
        self.policy = policy
        self.snapshot = snapshot
        self.changes: list[Change] = []
        self.errors: list[PlanError] = []
        self.denied: list[PlanError] = []
        self.unsupported: list[SkippedRow] = []
        self.lost: list[ReasonRow] = []
        self.reserved_by_job: list[SkippedRow] = []
        self.warnings: list[str] = []
        self.unrestored: dict[Gpu, dict[str, Any]] = {}  # What a run that was cut short in a GPU's reset left to do.

    def add_error(self, gpu: Gpu, setting: Setting[Any] | None, text: str, denied: bool = False) -> None:
        name = setting.name if setting else None
        self.errors.append({"index": gpu.index, "uuid": gpu.uuid, "setting": name, "message": f"{gpu.label}: {text}"})
        if denied:
            self.denied.append(self.errors[-1])

    def add_lost_gpu(self, gpu: Gpu, reason: str) -> None:
        if any(row["index"] == gpu.index for row in self.lost):
            return
        self.lost.append({"index": gpu.index, "uuid": gpu.uuid, "reason": reason})
        if self.policy.skip_lost:
            self.warnings.append(f"{gpu.label} {reason}. It was skipped.")
        else:
            self.add_error(gpu, None, f"it {reason}. Select the healthy GPUs, or set on_lost: skip.", gpu.denied)

    def add_failure(self, gpu: Gpu, setting: Setting[Any], error: GpuFleetError) -> None:
        """Files an exception under the heading that it belongs to."""
        if isinstance(error, Unsupported):
            reason = f"{setting.why_unsupported(str(error))} (driver {self.snapshot.driver_version})"
            self.unsupported.append({"index": gpu.index, "uuid": gpu.uuid, "setting": setting.name, "reason": reason})
            if not self.policy.skip_unsupported:
                text = f"{setting.key} is not supported: {reason}. on_unsupported: skip leaves it out."
                self.add_error(gpu, setting, text)
        elif isinstance(error, GpuLost):
            self.add_lost_gpu(gpu, f"is lost: {error}")
        else:
            text = str(error) if isinstance(error, Invalid) else f"{setting.key}: {error}."
            self.add_error(gpu, setting, text, isinstance(error, Denied))


def make_plan(policy: Policy, snapshot: NodeSnapshot, enforce_cap: bool = False) -> Plan:
    """Cap and budget always bound power_limit. With `enforce_cap` they also bind GPUs for which the policy has none."""
    plan = Plan(policy, snapshot)
    selection = select(policy.base.selector, snapshot.gpus)
    plan.errors += [node_error(text) for text in selection.unmatched]
    plan.warnings += [*name_warnings(snapshot.gpus), *policy.warnings]
    for position, rule in enumerate(policy.overrides):
        hints = [name_hint(term, snapshot.gpus) for term in rule.selector]
        plan.warnings += [f"overrides[{position}]: {hint}" for hint in hints if hint]
    for gpu in snapshot.gpus:
        selected = gpu in selection.gpus
        if not gpu.error:
            changes = _changes(plan, gpu, policy.desired(gpu) if selected else {})
            if selected or enforce_cap:
                changes += _left_by_a_reset(plan, gpu, changes)
            plan.changes += _within_ceilings(plan, gpu, changes, enforce_cap)
        elif selected:
            plan.add_lost_gpu(gpu, gpu.error)
        else:
            plan.warnings.append(f"{gpu.label} {gpu.error}. It was not selected.")
    lost = {row["index"] for row in plan.lost}
    plan.changes = sorted((change for change in plan.changes if change.gpu.index not in lost), key=_rank)
    _warn_of_short_lives(plan)
    return plan


def _changes(plan: Plan, gpu: Gpu, desired: dict[str, Any]) -> list[Change]:
    changes: list[Change] = []
    for setting in SETTINGS:
        reason = plan.snapshot.reserved_by_job.get((gpu.uuid or "", setting.key))
        if setting.key in desired and reason:
            plan.reserved_by_job.append(
                {"index": gpu.index, "uuid": gpu.uuid, "setting": setting.name, "reason": reason}
            )
        elif setting.key in desired:
            try:
                reading = plan.snapshot.observe(gpu, setting)
                target = setting.resolve(desired[setting.key], reading)
                if setting.under_mig(target) != target and _will_have_mig(gpu, changes):
                    raise Unsupported(f"MIG is on, and rules out the value {str(setting.show(target)).lower()}")
                if (warning := setting.warning_under_mig(target)) and _will_have_mig(gpu, changes):
                    plan.warnings.append(f"{gpu.label}: {warning}.")
                changes.append(Change(gpu, setting, reading, target))
                continue
            except GpuFleetError as error:
                if not isinstance(error, Unsupported) or setting.needs_support(desired[setting.key]):
                    plan.add_failure(gpu, setting, error)
        changes += _forced_by_mig(plan, gpu, setting, changes)
    return changes


def _will_have_mig(gpu: Gpu, changes: list[Change]) -> bool:
    for change in changes:
        if change.setting is MIG:
            return change.target.enabled or MIG.awaits_reboot(change.target, change.reading)
    return gpu.mig_enabled()


def _forced_by_mig(plan: Plan, gpu: Gpu, setting: Setting[Any], changes: list[Change]) -> list[Change]:
    """What turning MIG on does to a setting anyway, as a change: so it is reported, and can be undone."""
    if any(
        change.setting is MIG and change.target.enabled and not change.reading.pending.enabled for change in changes
    ):
        with contextlib.suppress(*READ_ERRORS):
            reading = plan.snapshot.observe(gpu, setting)
            if setting.under_mig(reading.pending) != reading.pending:
                return [Change(gpu, setting, reading, setting.under_mig(reading.pending))]
    return []


def _left_by_a_reset(plan: Plan, gpu: Gpu, planned: list[Change]) -> list[Change]:
    changes = []
    try:
        values = reset.unrestored(gpu)
        if values:
            plan.unrestored[gpu] = values
        for setting in SETTINGS:
            if setting.key in values and not any(change.setting is setting for change in planned):
                changes.append(Change(gpu, setting, plan.snapshot.observe(gpu, setting), values[setting.key]))
    except READ_ERRORS as error:
        plan.add_error(gpu, None, f"what its last reset wiped cannot be put back: {error}")
    return changes


def _within_ceilings(plan: Plan, gpu: Gpu, changes: list[Change], enforce: bool) -> list[Change]:
    rule = plan.snapshot.power
    planned = next((change for change in changes if change.setting is POWER_LIMIT), None)
    if not planned and not (enforce and rule.applies(gpu)):
        return changes
    try:
        reading = plan.snapshot.observe(gpu, POWER_LIMIT)
    except Unsupported as error:
        plan.warnings.append(f"{gpu.label}: no power cap or budget can be applied: {error}.")
        return changes
    except NvmlError as error:
        plan.add_failure(gpu, POWER_LIMIT, error)
        return changes
    earlier = rule.last_request(gpu, reading)
    if not planned and rule.only_for_the_lift(gpu):
        earlier = Request(reading.current, to_record=False)
    request = Request(planned.target, asked=True) if planned else earlier
    limit = rule.limit(gpu, reading, request.milliwatts)
    # Under a cap that 1.0.0 set, nothing tells whether it was we who lowered the GPU further.
    may_raise = has_request(gpu.uuid) or not rule.cap
    if not planned and (limit == reading.current or (limit > reading.current and not may_raise)):
        return changes
    if limit < request.milliwatts:
        plan.warnings.append(f"{gpu.label}: {rule.why_held(gpu, limit)}, and holds power_limit at {watts(limit)} W.")
    others = [change for change in changes if change is not planned]
    return [*others, Change(gpu, POWER_LIMIT, reading, limit, request, earlier)]


def _rank(change: Change) -> tuple[float, int]:
    rank: float = SETTINGS.index(change.setting)
    if change.setting is PERSISTENCE_MODE and not change.target:
        rank = len(SETTINGS)
    elif change.setting.under_mig(change.reading.pending) != change.reading.pending:
        rank = SETTINGS.index(MIG) - 0.5  # Once MIG is on, this could be neither written nor undone.
    return rank, change.gpu.index


def _warn_of_short_lives(plan: Plan) -> None:
    persistence = {change.gpu: change.target for change in plan.changes if change.setting is PERSISTENCE_MODE}
    exposed = []
    for change in plan.changes:
        if change.setting.volatile:
            with contextlib.suppress(*NVML_ERRORS):
                if not persistence.get(change.gpu, plan.snapshot.observe(change.gpu, PERSISTENCE_MODE).pending):
                    exposed.append(change)
    if exposed:
        indices = ", ".join(map(str, sorted({change.gpu.index for change in exposed})))
        names = ", ".join(dict.fromkeys(change.setting.name for change in exposed))
        plan.warnings.append(
            f"Persistence mode is off on GPU {indices}, so {names} will not last: the driver forgets these settings "
            "when its last client leaves. Set persistence_mode: true."
        )
