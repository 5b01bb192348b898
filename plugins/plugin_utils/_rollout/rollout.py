"""A run that may take hosts out of service: their order, the batches, the canary, and the two limits."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Mapping, TypedDict

from ...module_utils._base.maintenance_record import QUARANTINED
from ...module_utils._maintenance.scheduler import idle_at
from . import batches, limits, no_policy, summary
from .outcome import Row, stopped
from .run import Admission, Inventory, Report, Run, Settings, State

PLAN = "plan"
GRES = "slurm_gres"
_STOPPED = ("reboot_required", "deferred", "quarantined")
_PASSES = 2  # As in playbooks/internal/batches.yml.
_BUDGET_SPENT = "The failure budget, gpufleet_max_fail_percentage, was spent."


class Turn(TypedDict):
    """What a host's plan for a step found. It `waits` until a batch has taken it."""

    step: str
    waits: bool
    refused: bool
    needs_drain: bool
    queued_reboot: bool
    idle_at: float | None


class Notes(TypedDict, total=False):
    """What a later step needs to know of a host, and is not published."""

    turn: Turn
    fails: bool
    only_returns: bool
    is_canary: bool
    would_return: bool
    health: Row
    # For the breaker of a repair.
    traits: list[str]
    starts: bool
    new: bool


class Rollout(Run):
    """Hosts whose plan found work wait for the batches of `planned_step`. Each batch is admitted host by host."""

    notes: dict[str, Notes]
    planned_step: ClassVar[str] = "policy"
    has_canary: ClassVar[bool] = False
    has_default_limit: ClassVar[bool] = True

    def __init__(self, rows: dict[str, Row], notes: dict[str, Notes], settings: Settings, inventory: Inventory) -> None:
        super().__init__(rows, notes or {name: {} for name in rows}, settings, inventory)
        hosts = len(rows.keys() & settings["targeted"] or rows)
        self.budget = limits.parse_budget(settings["max_fail_percentage"])
        self.sizes = limits.parse_batch(settings["batch"], hosts)
        self.stated_limit = limits.parse_limit(settings["max_out_of_service"], hosts)
        default = limits.default_limit(hosts, self.sizes) if self.has_default_limit else math.inf
        self.limit = default if self.stated_limit is None else self.stated_limit
        # In check mode, until `rehearse`: the row before its plan, and the plan, of each host that has work.
        self._foreseen: dict[str, tuple[Row, Mapping[str, Any]]] = {}

    # What a result means.

    def judge(self, name: str, step: str, result: Any, error: Mapping[str, Any] | None = None) -> None:
        if not self.is_going(name):
            return
        if step != PLAN:
            super().judge(name, step, result, error)
            if step in (self.planned_step, GRES) and isinstance(result, Mapping) and result.get("limited"):
                idle = idle_at(result.get("jobs", ()))
                self._wait(name, step, {**self.notes[name].get("turn", {}), "needs_drain": True, "idle_at": idle})
        elif result.get("pending") and (result["status"] == "ok" or not self.settings["check_mode"]):
            # In check mode a plan is the whole story, unless it could not tell one.
            self._await_batch(name, result)
        elif not result.get("skipped"):
            if result.get("pending"):
                self._foreseen[name] = (self.rows[name].copy(), result)
            super().judge(name, self.planned_step, result)
            refused = self.rows[name]["status"] == "failed"
            self.notes[name]["turn"] = {**_turn(self.planned_step, {}), "waits": False, "refused": refused}

    def _await_batch(self, name: str, plan: Mapping[str, Any]) -> None:
        record = self.rows[name]["out_of_service"] = plan["out_of_service"]
        self.notes[name]["only_returns"] = bool(record) and not plan.get("has_work")
        self._wait(name, self.planned_step, plan)

    def rehearse(self) -> None:
        """Takes check mode's plans through the batches, so that it stops where a real run would."""
        step, foreseen, self._foreseen = self.planned_step, self._foreseen, {}
        for name, (row, plan) in foreseen.items():
            self.rows[name] = row
            self._await_batch(name, plan)
        for _ in range(_PASSES):
            for batch in self._batches(step):
                passed_over = self.admit(step, batch)["passed_over"]
                for name in batch:
                    if name in foreseen and name not in passed_over:
                        plan = foreseen[name][1]
                        self.begin(name, step)
                        self.judge(name, step, plan)
                        self.notes[name]["would_return"] = plan["status"] not in _STOPPED

    def _wait(self, name: str, step: str, plan: Mapping[str, Any]) -> None:
        self.notes[name]["turn"] = _turn(step, plan)
        self.rows[name].update(stopped("not_attempted", step, ""))

    def begin(self, name: str, step: str) -> None:
        turn = self.notes[name].get("turn")
        if turn and turn["waits"] and turn["step"] == step:
            turn["waits"] = False
            self.notes[name]["is_canary"] = self._needs_canary() and not self.notes[name].get("only_returns")
            row = self.rows[name]
            row["status"] = "ok"
            del row["step"], row["message"]

    def work_done(self, step: str, result: Mapping[str, Any]) -> Row:
        """From what the maintenance flow says of a host. It has a status only if the host is stopped."""
        row: Row = {"drained": bool(result.get("drained")), "rebooted": bool(result.get("rebooted"))}
        if row["drained"] and "scheduler" in result:
            row["scheduler"] = result["scheduler"]
        if not result.get("has_policy", True):
            row["has_policy"] = False
        if "changes" in result:
            row["changes"] = len(result["changes"])
            row["settings"] = sorted({change["setting"] for change in result["changes"]})
        if result.get("jobs") and (self.settings["check_mode"] or result["status"] in _STOPPED):
            row["jobs"] = result["jobs"]
        return {**row, **stopped(result["status"], step, result["message"])} if result["status"] in _STOPPED else row

    def failed(self, name: str, row: Row, result: Any) -> Row:
        if row["step"] in (self.planned_step, GRES) and isinstance(result, Mapping) and "status" in result:
            row["rebooted"] = bool(result.get("rebooted"))
            if result["status"] == QUARANTINED:
                self.notes[name]["fails"] = True
                row["status"] = "quarantined"
        return row

    def drop(self, name: str, step: str | None = None) -> None:
        turn = self.notes[name].get("turn")
        if turn and turn["step"] == step and turn["needs_drain"]:
            why = "It may have been drained before it stopped answering."
            self.rows[name]["out_of_service"] = {"owner": "", "phase": "unknown", "since": "", "reason": "", "why": why}
        super().drop(name, step)

    # Who goes next.

    def held_back(self) -> dict[str, str]:
        """The hosts that may not take the planned step as things stand, each with why."""
        if canary := self._failed_canary():
            return dict.fromkeys(self.rows, f"The canary, {canary[0]}, failed.")
        return dict.fromkeys(self._over_budget(), _BUDGET_SPENT)

    def _turns(self, step: str) -> dict[str, Turn]:
        turns = {name: notes["turn"] for name, notes in self.notes.items() if "turn" in notes}
        return {name: turn for name, turn in turns.items() if turn["step"] == step}

    def _waiting(self, step: str) -> dict[str, Turn]:
        return {name: turn for name, turn in self._turns(step).items() if turn["waits"]}

    def _is_limited(self, name: str) -> bool:
        """A node that waits for Slurm to reboot it still runs its jobs, so only a stated limit counts it."""
        turn = self.notes[name].get("turn")
        return self.stated_limit is not None or not (turn and turn["queued_reboot"])

    def _out(self) -> set[str]:
        out = (name for name, row in self.rows.items() if row["out_of_service"] and self._is_limited(name))
        return {name for name in out if not self.notes[name].get("would_return")}

    def _batches(self, step: str) -> list[list[str]]:
        waiting, out = self._waiting(step), self._out()
        names = batches.in_order({name: turn["idle_at"] for name, turn in waiting.items()}, out)
        to_drain = {name for name in names if waiting[name]["needs_drain"] and self._is_limited(name)}
        if len(out.difference(waiting)) >= self.limit:
            names = [name for name in names if name not in to_drain]
        if step == GRES:
            return batches.split(names, [len(self.rows)], to_drain, out, self.limit)
        held_back = self.held_back()
        names = [name for name in names if name not in held_back]
        sizes = [1, *self.sizes] if self._needs_canary() else self.sizes
        return batches.split(names, sizes, to_drain, out, self.limit)

    def admit(self, step: str, batch: list[str]) -> Admission:
        admission = super().admit(step, batch)
        waiting = self._waiting(step)
        if not waiting:
            # No plan has said who needs a drain. Under a limit, those who do say so, and wait for their turn.
            is_free = self.limit == math.inf or self.settings["check_mode"]
            return {**admission, "may_drain": batch if is_free else []}
        held_back = self.held_back() if step == self.planned_step else {}
        room = self.limit - len(self._out())
        places = 1 if self._needs_canary() else len(batch)
        for name in batch:
            takes_room = waiting[name]["needs_drain"] and self._is_limited(name)
            if not places or name in held_back or (takes_room and room < 1):
                admission["passed_over"][name] = {}
                continue
            places -= 1
            if takes_room:
                room -= 1
            if waiting[name]["needs_drain"]:
                admission["may_drain"].append(name)
        return admission

    def _failures(self) -> list[str]:
        """The hosts that failed in a batch."""
        return [
            name
            for name, turn in self._turns(self.planned_step).items()
            if not turn["refused"]
            and self.rows[name].get("step") == self.planned_step
            and (self.rows[name]["status"] == "failed" or "fails" in self.notes[name])
        ]

    def budgeted_hosts(self) -> int:
        """The number of hosts of which the failure budget is a share."""
        return len(self.rows)

    def _over_budget(self) -> set[str]:
        """A host whose plan failed spends the budget in the batch that it would have had, and not before."""
        turns, failures, allowed = self._turns(self.planned_step), len(self._failures()), self.budgeted_hosts()
        over: set[str] = set()
        for batch in batches.split(batches.in_order({name: turns[name]["idle_at"] for name in turns}, ()), self.sizes):
            if failures * 100 > self.budget * allowed:
                over.update(batch)
            failures += sum(turns[name]["refused"] for name in batch)
        return over

    def _needs_canary(self) -> bool:
        """A node that was only returned to service proves nothing about the work."""
        changed = (name for name, row in self.rows.items() if row["status"] == "changed")
        return self.has_canary and all(self.notes[name].get("only_returns") for name in changed)

    def _failed_canary(self) -> list[str]:
        return self._failures() if self._needs_canary() else []

    def host_lists(self) -> dict[str, list[str]]:
        lists = super().host_lists()
        return {**lists, "failing": [*lists["failing"], *(name for name in self.rows if "fails" in self.notes[name])]}

    def state(self) -> State:
        state = super().state()
        for step in (self.planned_step, GRES):
            found = self._batches(step)
            state["hosts"][f"waiting_for_{step}"] = [name for batch in found for name in batch]
            state["serial"][f"waiting_for_{step}"] = [len(batch) for batch in found]
        return state

    # The end.

    def explain_waiting(self) -> None:
        held_back, out = self.held_back(), len(self._out())
        for name in (*self._waiting(self.planned_step), *self._waiting(GRES)):
            if name in held_back:
                why = held_back[name]
            else:
                self.notes[name]["fails"] = True
                why = f"The run stopped at the limit: gpufleet_max_out_of_service is {self.limit}, and {out} are out."
                if out < self.limit:
                    why = "No canary has passed yet." if self._needs_canary() else "Its turn did not come."
                    why += " Run the playbook again."
            self.rows[name]["message"] = why

    def report(self) -> Report:
        self.explain_waiting()
        return super().report()

    def without_policy(self) -> list[str]:
        return [name for name, row in self.rows.items() if not row.get("has_policy", True)]

    def advice(self) -> list[str]:
        return [*no_policy.lines(self.without_policy(), self.inventory.hostvars), *super().advice()]

    def details(self) -> list[str]:
        if not self.settings["check_mode"]:
            return super().details()
        lines = summary.foreseen(self.rows)
        if self.limit != math.inf and any(row.get("drained") for row in self.rows.values()):
            out = sum(bool(row["out_of_service"]) for row in self.rows.values())
            lines.append(f"Hosts that may be out of service at once: {self.limit}. Out now: {out}.")
        return [*lines, *super().details()]


def _turn(step: str, plan: Mapping[str, Any]) -> Turn:
    return {
        "step": step,
        "waits": True,
        "refused": False,
        "needs_drain": bool(plan.get("needs_drain")),
        "queued_reboot": bool(plan.get("queued_reboot")),
        "idle_at": plan.get("idle_at", 0),
    }
