"""The playbook `power_budget`."""

from __future__ import annotations

from typing import Any, Sequence

from ...module_utils._power.limits import Figures
from .._power.budgets import show_watts
from .._power.figures import describe, total
from .._power.plan import GroupPlan, assumptions
from .outcome import Row
from .run import Inventory, Run, Settings
from .summary import by_message, fold


class PowerBudget(Run):
    name = "power_budget"
    published_as = "gpufleet_power_budget"
    going = ("ok", "changed", "not_raised")

    @classmethod
    def start(cls, names: Sequence[str], settings: Settings, inventory: Inventory) -> Run:
        """The options are the plan's `groups` and `removed`, and the names of its hosts as `concerned`."""
        run, plan = super().start(names, settings, inventory), settings["options"]
        concerned = set(plan["concerned"])
        for name, row in run.rows.items():
            row["status"], row["power_budgets"] = "ok" if name in concerned else "unaffected", {}
        for group, planned in plan["groups"].items():
            for name in planned["hosts"]:
                run.rows[name]["power_budgets"][group] = planned["budget"] / 1000
        return run

    def outcome(self, name: str, step: str, result: Any) -> Row:
        if step == "read" or result.get("skipped"):
            return {}
        self.notes[name] = " ".join(result["notes"])
        first = self.rows[name].get("watts", result["watts"])
        # In check mode the second step finds the first one's changes still to be made.
        changes = len(result["changes"]) + (0 if self.settings["check_mode"] else self.rows[name].get("changes", 0))
        changed = result["changed"] or changes
        last: Figures = result["watts"]
        return {
            "status": "not_raised" if result["must_raise"] else "changed" if changed else "ok",
            "changes": changes,
            "watts": {**last, "limit_before": first["limit_before"], "draw_before": first["draw_before"]},
        }

    def headline(self) -> list[str]:
        concerned = len(self.rows) - len(self.with_status("unaffected"))
        lines = [f"{len(self.with_status('ok', 'changed'))} of {concerned} hosts are as the budgets say."]
        plan = self.settings["options"]
        for name, group in plan["groups"].items():
            lines += [f"{name}: {sentence}" for sentence in (self._state(group), *assumptions(group))]
        if plan["removed"]:
            lines.append(f"Budgets that are off: {', '.join(plan['removed'])}.")
        waiting = self.with_status("not_raised")
        if waiting:
            lines.append(f"Not raised, since not every host's lowering was read back: {fold(waiting)}")
        notes = {name: text for name, text in self.notes.items() if text}
        return [*lines, *(f"On {line}" for line in by_message(notes))]

    def _state(self, group: GroupPlan) -> str:
        budget = show_watts(group["budget"] / 1000)
        counted = set(group["unread_hosts"])
        rows = {name: self.rows[name] for name in group["hosts"] if name not in counted}
        unconfirmed = [name for name, row in rows.items() if "watts" not in row]
        if unconfirmed:
            return f"the budget of {budget} may be exceeded. Not lowered: {fold(unconfirmed)}."
        return f"the budget is {budget}. {describe(total(row['watts'] for row in rows.values()))}"
