"""Brings each GPU's power limit to what the rule gives. Each GPU stands alone, also where another hangs."""

from __future__ import annotations

import contextlib
import enum
import time
from typing import TYPE_CHECKING, Callable, Collection, NamedTuple, TypedDict

from .._base.errors import FileError, GpuFleetError, Invalid, Unsupported
from .._nvml.gpu import Gpu
from .._nvml.per_gpu import Unanswered, each_gpu
from .._nvml.session import NVML_ERRORS, GpuLost
from .._nvml.worker import Supervisor
from .._policy.ceiling import PowerRule, set_limit
from .._policy.documents import load_policy
from .._policy.parse import parse_policy
from .._policy.power_records import Request
from .._policy.settings.base import Reading
from .._policy.settings.power import POWER_LIMIT, watts
from .._policy.settings.table import PERSISTENCE_MODE

if TYPE_CHECKING:
    from .._policy.types import ChangeRow, ReasonRow

RequestOf = Callable[[Gpu, Reading], Request]

FORGETS = "persistence mode is off, so the driver forgets the limit when the GPU's last client leaves"
_AVERAGING_SECONDS = 1.0  # From Ampere on, the draw that NVML tells is the mean of this long.


class State(enum.Enum):
    SET = "set"
    LOST = "lost"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"


class Outcome(NamedTuple):
    """What became of one GPU. The figures are milliwatts, and 0 where it told none. `allowed` is the rule's."""

    gpu: int
    uuid: str | None
    label: str
    state: State
    reason: str = ""
    minimum: int = 0
    default: int = 0
    maximum: int = 0
    request: int = 0
    allowed: int = 0
    before: int = 0
    after: int = 0
    draw_before: int | None = None
    draw_after: int | None = None
    persistent: bool = True
    hung: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def may_be_above(self) -> bool:
        """Whether a GPU that answers is above what the rule allows, or could not show that it is not."""
        return self.after > self.allowed if self.after else self.state is State.FAILED

    @property
    def problem(self) -> str:
        return f"{self.label} {self.reason}." if self.state is State.LOST else f"{self.label}: {self.reason}."

    def row(self, reason: str) -> ReasonRow:
        return {"index": self.gpu, "uuid": self.uuid, "reason": reason}


class Figures(TypedDict):
    """Watts, summed over the GPUs that tell them. A draw is None where none does."""

    limit_before: float
    limit_after: float
    draw_before: float | None
    draw_after: float | None


class PowerReport(TypedDict):
    changed: bool
    changes: list[ChangeRow]
    lost: list[ReasonRow]
    watts: Figures
    warnings: list[str]
    diff: dict[str, str]


def adjust(
    supervisor: Supervisor,
    request_of: RequestOf,
    read_rule: Callable[[], PowerRule],
    check: bool,
    may_raise: Collection[int] | bool,
) -> list[Outcome]:
    """Raises where NVML does not start. Only a caller that holds the writers' lock may raise limits.

    Where `may_raise` names GPUs, the others are only read.
    """

    def job(gpu: Gpu) -> Outcome:
        if isinstance(may_raise, bool):
            return _adjust(gpu, request_of, read_rule, check, may_raise)
        return _adjust(gpu, request_of, read_rule, check or gpu.index not in may_raise, may_raise=True)

    return [
        Outcome(
            one.gpu, one.uuid, f"GPU {one.gpu}", State.LOST if one.lost else State.FAILED, one.reason, hung=one.hung
        )
        if isinstance(one, Unanswered)
        else one
        for one in each_gpu(supervisor, job)
    ]


def _adjust(
    gpu: Gpu, request_of: RequestOf, read_rule: Callable[[], PowerRule], check: bool, may_raise: bool
) -> Outcome:
    outcome = Outcome(gpu.index, gpu.uuid, gpu.label, State.SET)
    warnings: list[str] = []
    try:
        reading = POWER_LIMIT.observe(gpu)
        request, before = request_of(gpu, reading), reading.current
        allowed, draw = read_rule().limit(gpu, reading, request.milliwatts), gpu.call_or_none("GetPowerUsage")
        outcome = outcome._replace(
            minimum=reading.limits["min"],
            default=reading.limits["default"],
            maximum=reading.limits["max"],
            request=request.milliwatts,
            allowed=allowed,
            before=before,
            after=before,
            draw_before=draw,
            draw_after=None if check else draw,
        )
        if check:
            after = allowed if may_raise else min(allowed, before)
        else:
            after = set_limit(gpu, request, warnings, at_most=None if may_raise else before, read_rule=read_rule)
    except GpuLost as error:
        return Outcome(gpu.index, gpu.uuid, gpu.label, State.LOST, f"is lost: {error}")
    except GpuFleetError as error:
        if isinstance(error, Unsupported) and not outcome.before:
            return outcome._replace(state=State.UNSUPPORTED, reason=f"power_limit is not supported: {error}")
        return outcome._replace(state=State.FAILED, reason=f"power_limit: {error}", warnings=tuple(warnings))
    persistent = True
    with contextlib.suppress(*NVML_ERRORS):
        persistent = PERSISTENCE_MODE.read(gpu)
    return outcome._replace(after=after, persistent=persistent, warnings=tuple(warnings))


def read_again(supervisor: Supervisor, outcomes: list[Outcome]) -> list[Outcome]:
    """The limits and the draw in a new session, which shows whether a limit outlived the one that wrote it."""
    if all(one.after == one.before for one in outcomes):
        return outcomes
    if any((one.draw_before or 0) > one.after for one in outcomes):
        time.sleep(_AVERAGING_SECONDS)

    def job(gpu: Gpu) -> tuple[int | None, int | None]:
        return gpu.call_or_none("GetPowerManagementLimit"), gpu.call_or_none("GetPowerUsage")

    found = {}
    with contextlib.suppress(GpuFleetError):  # Whatever keeps it from reading, each write was read back once.
        found = {index: one for index, one in enumerate(each_gpu(supervisor, job)) if not isinstance(one, Unanswered)}
    again = []
    for one in outcomes:
        limit, draw = found.get(one.gpu, (None, None))
        after = limit or (one.after if one.persistent else one.before)
        again.append(one._replace(after=after, draw_after=draw) if one.before else one)
    return again


def own_limit(rule: PowerRule, warnings: list[str]) -> RequestOf:
    """What a GPU gets without cap and budget: the last request under them, or else the policy's, or the one before."""
    policy = parse_policy({})
    try:
        policy = parse_policy(load_policy() or {})
    except (FileError, Invalid) as error:
        warnings.append(f"The stored policy cannot be used, so the GPUs' earlier limits count: {error}")

    def request_of(gpu: Gpu, reading: Reading) -> Request:
        request = rule.last_request(gpu, reading)
        desired = policy.desired(gpu).get(POWER_LIMIT.key)
        if desired and not request.asked and any(term.matches(gpu) for term in policy.base.selector):
            with contextlib.suppress(Invalid):  # It does not suit this board, which every run of the policy reports.
                return Request(POWER_LIMIT.resolve(desired, reading))
        return request

    return request_of


def report(outcomes: list[Outcome], warnings: list[str]) -> PowerReport:
    def draw(readings: list[int | None]) -> float | None:
        known = [reading for reading in readings if reading is not None]
        return watts(sum(known)) if known else None

    changed = [one for one in outcomes if one.after != one.before]
    return {
        "changed": bool(changed),
        "changes": [
            {
                "index": one.gpu,
                "uuid": one.uuid,
                "setting": POWER_LIMIT.name,
                "before": watts(one.before),
                "after": watts(one.after),
                "disruptive": False,
            }
            for one in changed
        ],
        "lost": [one.row(one.reason) for one in outcomes if one.state is State.LOST],
        "watts": {
            "limit_before": watts(sum(one.before for one in outcomes)),
            "limit_after": watts(sum(one.after for one in outcomes)),
            "draw_before": draw([one.draw_before for one in outcomes]),
            "draw_after": draw([one.draw_after for one in outcomes]),
        },
        "warnings": [*warnings, *(text for one in outcomes for text in one.warnings)],
        "diff": {
            "before": "".join(f"{one.label}\n  power_limit: {watts(one.before)}\n" for one in changed),
            "after": "".join(f"{one.label}\n  power_limit: {watts(one.after)}\n" for one in changed),
        },
    }
