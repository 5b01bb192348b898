"""The playbook `power_cap`."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.cpu import format_ranges
from ...module_utils._base.values import number
from ...module_utils._power.limits import FORGETS
from ...module_utils._power.options import percentage_hint
from .._power.figures import describe, total
from .outcome import Row, short
from .run import Run
from .summary import by_message


def _reasons(gpus: list[dict[str, Any]]) -> str:
    """Persistence mode is usually off on all of a host's GPUs, so that is said once."""
    forgetful = [gpu["index"] for gpu in gpus if gpu.get("needs_persistence")]
    others = [gpu["reason"] for gpu in gpus if gpu["index"] not in forgetful]
    return " ".join([*others, f"GPU {format_ranges(forgetful)}: {FORGETS}."] if forgetful else others)


class PowerCap(Run):
    name = "power_cap"
    # Not gpufleet_power_cap: AWX hands a job's summary to the next job as variables.
    published_as = "gpufleet_power_cap_status"

    def outcome(self, name: str, step: str, result: Any) -> Row:
        self.notes[name] = {"notes": list(result["notes"]), "below_minimum": result["below_minimum"]}
        uncapped = [
            {**{key: gpu[key] for key in ("index", "above_cap", "needs_persistence")}, "reason": short(gpu["reason"])}
            for gpu in result["uncapped"]
        ]
        still_capped = [{"index": gpu["index"], "reason": short(gpu["reason"])} for gpu in result["still_capped"]]
        return {
            "status": "partial" if uncapped or still_capped else "ok",
            "power_cap": result["power_cap"],
            "until": result["until"],
            "watts_shed": result["watts_shed"],
            "watts": result["watts"],
            "uncapped": uncapped,
            "still_capped": still_capped,
        }

    def _above_cap(self) -> list[str]:
        return [name for name, row in self.rows.items() if any(gpu["above_cap"] for gpu in row.get("uncapped", ()))]

    def host_lists(self) -> dict[str, list[str]]:
        lists = super().host_lists()
        return {**lists, "failing": [*lists["failing"], *self._above_cap()]}

    def headline(self) -> list[str]:
        reached = {name: self.rows[name] for name in self.with_status("ok", "partial")}
        shed = round(sum(row["watts_shed"] for row in reached.values()), 3)
        cap = next((row["power_cap"] for row in reached.values()), None)
        if reached and not cap:
            first = f"Lifted the cap on {len(self.with_status('ok'))} of {len(self.rows)} hosts: "
            first += f"{-shed or 0:.12g} W given back."
        else:
            first = f"Capped {len(reached) - len(self._above_cap())} of {len(self.rows)} hosts: "
            first += f"{shed:.12g} W shed." if shed >= 0 else f"{-shed:.12g} W given back."
        if not reached:
            return [first]
        lines = [first, describe(total(row["watts"] for row in reached.values()))]
        if cap:
            lines.append(self._end(reached))
        if all(self.notes[name]["below_minimum"] for name in reached):
            lines.append(percentage_hint(number(cap, "W") or 0))
        for heading, key in (("Not capped on", "uncapped"), ("Lift it again later, for a GPU of", "still_capped")):
            gpus: dict[str, Any] = {name: row.get(key) for name, row in reached.items()}
            reasons = {name: _reasons(found) for name, found in gpus.items() if found}
            lines += [f"{heading} {line}" for line in by_message(reasons)]
        notes = {name: " ".join(self.notes[name]["notes"]) for name in reached if self.notes[name]["notes"]}
        return [*lines, *(f"On {line}" for line in by_message(notes))]

    def _end(self, reached: dict[str, Row]) -> str:
        ends = [row["until"] for row in reached.values() if row["until"]]
        if not ends:
            return "The cap stays until it is lifted."
        where = "" if len(ends) == len(reached) else f" on {len(ends)} of them"
        return f"The cap ends by itself{where} at {max(ends)}."
