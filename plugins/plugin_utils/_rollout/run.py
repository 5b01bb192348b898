"""One run of a playbook: which hosts take each step, and what became of them. Each playbook is a subclass."""

from __future__ import annotations

import uuid
from typing import Any, ClassVar, Mapping, NamedTuple, Sequence, TypedDict, TypeVar

from . import summary
from .outcome import Row, failure, stopped


class Inventory(NamedTuple):
    groups: Mapping[str, Sequence[str]]
    hostvars: Mapping[str, Mapping[str, Any]]

    def members(self, *groups: str) -> set[str]:
        return {name for group in groups for name in self.groups.get(group, ())}


class Settings(TypedDict):
    """The variables that hold for a whole run, as the user gave them. `options` are a playbook's own."""

    target: Any
    targeted: list[str]
    batch: Any
    max_fail_percentage: Any
    max_out_of_service: Any
    options: dict[str, Any]
    check_mode: bool


class State(TypedDict):
    """A run between two tasks. A play takes its hosts from a list in `hosts`, and any batches from `serial`."""

    playbook: str
    settings: Settings
    rows: dict[str, Row]
    notes: dict[str, Any]
    hosts: dict[str, list[str]]
    serial: dict[str, list[int]]


class Admission(TypedDict):
    """`passed_over` has the outcome of each host of the batch that does not take the step itself."""

    id: str
    step: str
    batch: list[str]
    passed_over: dict[str, Row]
    may_drain: list[str]
    partial: bool


class Report(TypedDict):
    """`bystander` is a host that does not fail, if there is one."""

    stats: dict[str, dict[str, Row]]
    lines: list[str]
    failing: list[str]
    bystander: list[str]


R = TypeVar("R", bound="Run")


class Run:
    name: ClassVar[str]
    published_as: ClassVar[str]
    # The statuses with which a host takes further steps, and those that fail the run.
    going: ClassVar[tuple[str, ...]] = ("ok", "changed")
    failing: ClassVar[tuple[str, ...]] = ("failed", "unreachable")
    first_row: ClassVar[Row] = {}
    name_steps: ClassVar[bool] = False
    only_reads: ClassVar[bool] = False

    def __init__(self, rows: dict[str, Row], notes: dict[str, Any], settings: Settings, inventory: Inventory) -> None:
        self.rows = rows
        self.notes = notes  # What a playbook keeps for its later steps, and does not publish.
        self.settings = settings
        self.inventory = inventory

    @classmethod
    def start(cls, names: Sequence[str], settings: Settings, inventory: Inventory) -> Run:
        rows: dict[str, Row] = {name: {"status": "ok", "out_of_service": None, **cls.first_row} for name in names}
        return cls(rows, {}, settings, inventory)

    @classmethod
    def resume(cls: type[R], state: State, inventory: Inventory) -> R:
        return cls(state["rows"], state["notes"], state["settings"], inventory)

    def outcome(self, name: str, step: str, result: Any) -> Row:
        """What the result of a task that did not fail means for its host."""
        return {}

    def headline(self) -> list[str]:
        raise NotImplementedError

    def judge(self, name: str, step: str, result: Any, error: Mapping[str, Any] | None = None) -> None:
        """`error` is the failed task of a role, and `result` then what the role could still tell."""
        if not self.is_going(name):
            return
        if isinstance(result, Mapping) and "out_of_service" in result:
            self.rows[name]["out_of_service"] = result["out_of_service"] or None
        failed = failure(step, {**error, "failed": True} if error is not None else result)
        self.enter(name, step, self.failed(name, failed, result) if failed else self.outcome(name, step, result))

    def failed(self, name: str, row: Row, result: Any) -> Row:
        """For a playbook that has more to say of a failure."""
        return row

    def enter(self, name: str, step: str, outcome: Row) -> None:
        """The first reason to stop a host is the one that it keeps."""
        if self.is_going(name):
            self.rows[name].update(outcome)

    def drop(self, name: str, step: str | None = None) -> None:
        """For a host that Ansible has taken out of the play."""
        why = "The host stopped answering. See the log." if step else "The host failed in an earlier play."
        self.enter(name, step or "connect", stopped("failed", step or "connect", why))

    def is_going(self, name: str) -> bool:
        return self.rows[name]["status"] in self.going

    def with_status(self, *statuses: str) -> list[str]:
        return [name for name, row in self.rows.items() if row["status"] in statuses]

    def rehearse(self) -> None:
        """After all hosts' first results, and before any batch."""

    def admit(self, step: str, batch: list[str]) -> Admission:
        return Admission(id=uuid.uuid4().hex, step=step, batch=batch, passed_over={}, may_drain=[], partial=False)

    def begin(self, name: str, step: str) -> None:
        """Before the result of a step to which the host was admitted."""

    def host_lists(self) -> dict[str, list[str]]:
        return {
            "everyone": list(self.rows),
            "passed": self.with_status(*self.going),
            "failing": self.with_status(*self.failing),
        }

    def state(self) -> State:
        return {
            "playbook": self.name,
            "settings": self.settings,
            "rows": self.rows,
            "notes": self.notes,
            "hosts": self.host_lists(),
            "serial": {},
        }

    def details(self) -> list[str]:
        return [*summary.by_status(self.rows, self.name_steps), *summary.out_of_service(self.rows)]

    def advice(self) -> list[str]:
        advice = []
        if self.with_status("failed", "unreachable"):
            advice.append(f"Next: mend what is named above, and run gpufleet.nvidia.{self.name} again.")
        if any(row["out_of_service"] for row in self.rows.values()):
            advice.append(
                "To return a node: run the playbook that took it out again, or on your own word "
                "gpufleet.nvidia.configure -e gpufleet_release=HOST."
            )
        return advice

    def lines(self) -> list[str]:
        lines = [*self.headline(), *self.details(), *self.advice()]
        if self.settings["check_mode"] and not self.only_reads:
            return ["Check mode: nothing was changed. A real run would end like this.", *lines]
        return lines

    def published(self) -> dict[str, Row]:
        return self.rows

    def report(self) -> Report:
        failing = set(self.host_lists()["failing"])
        return {
            "stats": {self.published_as: self.published()},
            "lines": self.lines(),
            "failing": [name for name in self.rows if name in failing],
            "bystander": [name for name in self.rows if name not in failing][:1],
        }
