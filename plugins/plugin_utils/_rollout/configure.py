"""The playbook `configure`."""

from __future__ import annotations

from typing import Any

from .outcome import Row
from .rollout import Rollout


class Configure(Rollout):
    name = "configure"
    published_as = "gpufleet_configure"

    def outcome(self, name: str, step: str, result: Any) -> Row:
        return {"status": result["status"], **self.work_done(step, result)}

    def headline(self) -> list[str]:
        without_policy = self.without_policy()
        done = set(self.with_status("ok", "changed", "reboot_required")).difference(without_policy)
        changes = sum(self.rows[name].get("changes", 0) for name in done)
        reboots = sum(row.get("rebooted", False) for row in self.rows.values())
        counts = f"Configured {len(done)} of {len(self.rows)} hosts. Settings changed: {changes}. Reboots: {reboots}."
        return [f"{counts} Hosts with no policy: {len(without_policy)}." if without_policy else counts]
