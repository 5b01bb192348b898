"""The playbook `draft_policy`. What was read stays in each host's variables until the draft, since it is large."""

from __future__ import annotations

from typing import Any, Mapping

from . import summary
from .outcome import Row, stopped
from .run import Run


class DraftPolicy(Run):
    name = "draft_policy"
    published_as = "gpufleet_draft_policy"
    only_reads = True

    def outcome(self, name: str, step: str, result: Any) -> Row:
        if not result["gpus"]:
            return {"status": "no_gpu"}
        if not any(gpu["name"] and not gpu["error"] for gpu in result["gpus"]):
            return stopped("failed", step, f"No GPU answers. GPU 0 {result['gpus'][0]['error']}.")
        return {}

    def join(self, group: str, hosts: Mapping[str, str]) -> None:
        """`hosts` says how each differs from its group, if it does."""
        for name, difference in hosts.items():
            self.rows[name].update({"group": group, "differs": difference})

    def headline(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        for name in self.with_status("ok"):
            groups.setdefault(self.rows[name]["group"], []).append(name)
        verb = "Would draft" if self.settings["check_mode"] else "Drafted"
        count = f"{verb} a policy for {len(self.with_status('ok'))} of {len(self.rows)} hosts."
        return [count, *(summary.INDENT + line for line in summary.lists(groups))]

    def details(self) -> list[str]:
        differing = {name: row["differs"] for name, row in self.rows.items() if row.get("differs")}
        return [*summary.section("Unlike their group, for you to decide", differing), *super().details()]

    def advice(self) -> list[str]:
        return [*self.notes.get("advice", ()), *super().advice()]
