"""The playbook `maintain`."""

from __future__ import annotations

from typing import Any

from . import summary
from .outcome import Row
from .rollout import Rollout


class Maintain(Rollout):
    name = "maintain"
    published_as = "gpufleet_maintain"
    planned_step = "maintain"
    has_canary = True

    def outcome(self, name: str, step: str, result: Any) -> Row:
        return {"status": result["status"], **self.work_done(step, result)}

    def headline(self) -> list[str]:
        returned = [name for name in self.with_status("changed") if self.notes[name].get("only_returns")]
        done = [name for name in self.with_status("changed") if name not in returned]
        reboots = sum(row.get("rebooted", False) for row in self.rows.values())
        canaries = [name for name in done if self.notes[name].get("is_canary")]
        return [
            f"Maintained {len(done)} of {len(self.rows)} hosts. Reboots: {reboots}.",
            *summary.lists(
                {"Canary": canaries, "Have had this work before": self.with_status("ok"), "Only returned": returned}
            ),
        ]
