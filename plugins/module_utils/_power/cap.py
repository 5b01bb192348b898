"""Sets the emergency power cap. No lock, no file and no other GPU stands between it and a GPU that answers."""

from __future__ import annotations

import contextlib
import math
import time
from typing import Any

from .._base.durations import timestamp
from .._base.errors import Busy, FileError, GpuFleetError, Hung, mark_unchanged_on_error
from .._base.locks import writer_lock
from .._nvml.session import NvmlOptions
from .._nvml.worker import Supervisor
from .._policy.ceiling import PowerRule, load_rule
from .._policy.holds import held
from .._policy.power_records import CAP, Cap, load_cap
from .._policy.settings.power import DesiredPower
from . import node
from .lift import lift_cap
from .limits import FORGETS, Outcome, State, adjust, read_again
from .options import parse_cap, parse_duration, percentage_hint
from .result import CapResult, UncappedRow, cap_result


def change_cap(raw: Any, nvml_options: NvmlOptions, check: bool, duration: Any = None) -> CapResult:
    with mark_unchanged_on_error():
        cap = parse_cap(raw)
        seconds = parse_duration(duration) if cap else None
    return _Capping(cap, seconds, nvml_options, check).run() if cap else lift_cap(nvml_options, check)


class _Capping:
    def __init__(self, cap: Cap, seconds: float | None, nvml_options: NvmlOptions, check: bool) -> None:
        self._check = check
        self._supervisor = Supervisor(nvml_options)
        self._notes: list[str] = []
        self._changed = self._stored = False
        self._previous = load_rule()
        self._old_command = node.command_is_old()
        obstacle = node.why_no_timer() if seconds else None
        if obstacle:
            self._note(f"The cap will not end by itself, and stays until it is lifted: {obstacle}")
        earlier = self._previous.cap or self._previous.ended_cap
        self._cap = cap._replace(
            limit=earlier.limit if earlier and cap.reduction and cap.reduction == earlier.reduction else cap.limit,
            until=math.ceil(time.time() + seconds) if seconds and not obstacle else None,
            before=earlier.before if earlier else {},
            recorded=not self._old_command and (earlier is None or earlier.recorded),
        )

    def run(self) -> CapResult:
        self._store(self._cap)  # First, so that a node whose driver is down is capped when that comes back.
        try:
            outcomes = adjust(self._supervisor, self._previous.last_request, self._rule, self._check, may_raise=False)
            if outcomes and all(one.hung for one in outcomes):
                raise Hung(f"No GPU answers. {outcomes[0].problem} Read dmesg for XIDs.", state_unknown=True)
        except GpuFleetError as error:
            self._set_timer()
            stored = ["The cap is stored, and applies when the policy next does."] if self._stored else []
            error.message = " ".join([error.message, *stored, *self._notes])
            error.result["changed"] = self._changed
            raise
        self._store_again(self._for_older_releases(outcomes))
        self._set_timer()
        outcomes = self._ease(outcomes)
        return self._result(outcomes if self._check else read_again(self._supervisor, outcomes))

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _rule(self) -> PowerRule:
        rule = load_rule()
        return rule if self._stored and not self._check else rule._replace(cap=self._cap)

    def _store(self, cap: Cap) -> None:
        self._cap = cap
        try:
            changed, problem = CAP.save(cap.document(), self._check)
        except FileError as error:
            self._stored = False
            self._note(f"{error} So the cap is not stored, and the next run of the policy will undo it.")
            return
        self._stored, self._changed = True, self._changed or changed
        if problem:
            self._note(f"{problem} So the cap is not stored on the disk, and will not outlast a reboot.")

    def _store_again(self, cap: Cap) -> None:
        """Unless another run has set or lifted the cap meanwhile."""
        with contextlib.suppress(FileError):
            stored = load_cap()
            if self._stored and not self._check and (not stored or stored.document() != self._cap.document()):
                return
        self._store(cap)

    def _for_older_releases(self, outcomes: list[Outcome]) -> Cap:
        """They lift a cap to `before`, and know one limit for all GPUs: we give them one that exceeds no GPU's own."""
        known = [one for one in outcomes if one.before]
        cap = self._cap._replace(before={**(self._cap.before or {}), **{str(one.uuid): one.request for one in known}})
        if not cap.reduction or not known:
            return cap
        if len({one.allowed for one in known}) == 1:
            return cap._replace(limit=DesiredPower("W", known[0].allowed / 1000))
        if self._old_command:
            self._note(
                "This node's gpufleet command is too old for a reduction, and will hold all GPUs at the share of the "
                f"default that the lowest has. {node.UPGRADE}"
            )
        return cap._replace(limit=DesiredPower("%", min(one.allowed * 10_000 // one.default for one in known) / 100))

    def _set_timer(self) -> None:
        if self._check:
            return
        try:
            if self._cap.until:
                node.start_timer(self._cap.until)
            else:
                node.remove_timer()
        except GpuFleetError as error:
            if self._cap.until:
                self._note(f"The cap will not end by itself, and stays until it is lifted: {error}")
                self._store_again(self._cap._replace(until=None))
            else:
                self._note(f"The timer of an earlier cap is left over, and does nothing: {error}")

    def _ease(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Raises the GPUs that a stricter cap lowered. That can wait for the lock."""
        low = {one.gpu for one in outcomes if one.state is State.SET and one.after < one.allowed}
        try:
            with writer_lock(self._check, wait=self._supervisor.nvml_options.timeout if low else 0):
                if not low:
                    return outcomes
                raised = adjust(self._supervisor, self._previous.last_request, self._rule, self._check, may_raise=low)
        except GpuFleetError as error:
            if low:
                self._note(f"The GPUs stay below the cap, where an earlier one put them: {error}")
            elif not isinstance(error, Busy):
                self._note(f"The cap is set, but no other run can change the GPUs: {error}")
            return outcomes
        return [
            second._replace(before=first.before, draw_before=first.draw_before)
            if first.gpu in low and second.before
            else first
            for first, second in zip(outcomes, raised)
        ]

    def _result(self, outcomes: list[Outcome]) -> CapResult:
        cap = self._cap
        unreadable = list(self._previous.unreadable)
        held(unreadable)
        for error in unreadable:
            self._note(f"The cap was set in spite of this: {error}")
        result = cap_result(outcomes, self._notes)
        uncapped = [row for row in map(self._uncapped, outcomes) if row]
        minimums = [one.minimum for one in outcomes if one.minimum]
        too_low = cap.limit.unit == "W" and not cap.reduction and cap.limit.amount * 1000 < min(minimums, default=0)
        result["warnings"] += [*(row["reason"] for row in uncapped), *node.reboot_warnings("cap")]
        if too_low:
            result["warnings"].append(percentage_hint(cap.limit.amount))
        return {
            **result,
            "changed": result["changed"] or self._changed,
            "power_cap": str(cap),
            "until": timestamp(cap.until) if cap.until else None,
            "uncapped": uncapped,
            "below_minimum": too_low,
        }

    def _uncapped(self, one: Outcome) -> UncappedRow | None:
        forgets = one.state is State.SET and not one.persistent and one.allowed < max(one.request, one.default)
        if one.state is not State.SET:
            reason = one.problem
        elif forgets:
            reason = f"{one.label}: {FORGETS}."
        elif one.may_be_above:
            reason = f"{one.label}: something else has raised its limit again."
        else:
            return None
        return {
            "index": one.gpu,
            "uuid": one.uuid,
            "reason": reason,
            "needs_persistence": forgets,
            "above_cap": one.may_be_above,
        }
