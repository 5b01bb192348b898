"""The playbook `repair`."""

from __future__ import annotations

from typing import Any, ClassVar, Mapping

from ...module_utils._base.values import counted, listed
from . import breaker, summary
from .outcome import Row, stopped
from .rollout import PLAN, Notes, Rollout
from .run import Inventory, Settings

_HEADINGS = {"repaired": "Repaired", "needs_consent": "Need consent"}


class Repair(Rollout):
    name = "repair"
    published_as = "gpufleet_repair"
    planned_step = "repair"
    failing: ClassVar[tuple[str, ...]] = ("failed", "unreachable", "quarantined")

    def __init__(self, rows: dict[str, Row], notes: dict[str, Notes], settings: Settings, inventory: Inventory) -> None:
        super().__init__(rows, notes, settings, inventory)
        self.allowed = breaker.parse(settings["options"].get("breaker"), len(rows))

    def judge(self, name: str, step: str, result: Any, error: Mapping[str, Any] | None = None) -> None:
        if step == PLAN and self.is_going(name) and "kinds" in result:
            traits = [*result["kinds"], *([f"driver {result['driver_version']}"] if result["driver_version"] else [])]
            self.notes[name].update({"traits": traits, "starts": result["starts"], "new": result["new"]})
            self.rows[name].update(_plan_row(result))
        super().judge(name, step, result, error)

    def outcome(self, name: str, step: str, result: Any) -> Row:
        row: Row = {**self.work_done(step, result), **_plan_row(result), "status": result["status"]}
        if result["evidence"]:
            row.update({"remedies": result["remedies"], "evidence": result["evidence"]})
        return {**row, **stopped(result["status"], step, result["message"])} if result["message"] else row

    def failed(self, name: str, row: Row, result: Any) -> Row:
        known = isinstance(result, Mapping) and result.get("status") in self.failing and "kinds" in result
        return self.outcome(name, row["step"], result) if known else row

    def _out(self) -> set[str]:
        """In check mode, the nodes that a real run would take out and leave out count too."""
        if not self.settings["check_mode"]:
            return super()._out()
        staying = self.with_status("quarantined", "needs_consent")
        turns = self._turns(self.planned_step)
        return super()._out() | {
            name for name in staying if self.rows[name]["out_of_service"] or turns[name]["needs_drain"]
        }

    def _new(self) -> list[str]:
        return [name for name, notes in self.notes.items() if notes.get("new")]

    def _is_tripped(self) -> bool:
        return len(self._new()) > self.allowed

    def held_back(self) -> dict[str, str]:
        """No failure budget: a repair that fails shows a bad node, and not a bad change. The limit bounds those."""
        starting = [name for name, notes in self.notes.items() if notes.get("starts")]
        return dict.fromkeys(starting, "The breaker has tripped.") if self._is_tripped() else {}

    def host_lists(self) -> dict[str, list[str]]:
        lists = super().host_lists()
        return {**lists, "failing": [*lists["failing"], *(self._new() if self._is_tripped() else ())]}

    def headline(self) -> list[str]:
        well, repaired = (len(self.with_status(status)) for status in ("ok", "repaired"))
        left = len(self.rows) - well - repaired
        lines = [f"{counted(len(self.rows), 'host')}: {well} well, {repaired} repaired, {left} left."]
        if not self._is_tripped():
            return lines
        traits = {name: list(notes.get("traits", ())) for name, notes in self.notes.items()}
        for group, members in self.inventory.groups.items():
            for name in traits.keys() & members if not traits.keys() <= set(members) else ():
                traits[name].append(f"group {group}")
        return [
            *lines,
            f"The breaker has tripped: {len(self._new())} hosts newly fail, and it allows {self.allowed}. That points "
            "to a bad rule, driver or switch, so no repair was started.",
            *(f"{summary.INDENT}They share {text}" for text in breaker.shared(traits, self._new()) or ["nothing."]),
        ]

    def details(self) -> list[str]:
        def messages(status: str) -> dict[str, str]:
            return {
                name: row["message"] for name, row in self.rows.items() if row["status"] == status and "message" in row
            }

        faults = {name: _plan_line(row) for name, row in self.rows.items() if row.get("fault")}
        evidence = [row["evidence"] for row in self.rows.values() if "evidence" in row]
        return [
            *summary.section("Faults", faults),
            *summary.section("Well, and left as they are", messages("ok")),
            *(line for status, heading in _HEADINGS.items() for line in summary.section(heading, messages(status))),
            *super().details(),
            *([f"Evidence: {listed(evidence, most=3)}"] if evidence else []),
        ]

    def advice(self) -> list[str]:
        if not self._is_tripped():
            return super().advice()
        return ["Next: mend the common cause. If these faults are real, run with -e gpufleet_repair_breaker=off."]


def _plan_row(result: Mapping[str, Any]) -> Row:
    row: Row = {"fault": result["fault"], "remedy": result["remedy"]} if result["fault"] else {}
    return {**row, "jobs": result["jobs"]} if result["jobs"] else row


def _plan_line(row: Row) -> str:
    jobs = f" Jobs in the way: {listed(job['name'] for job in row['jobs'])}." if row.get("jobs") else ""
    return f"{row['fault']} Remedy: {row['remedy'].replace('_', ' ')}.{jobs}"
