"""The playbook `diagnose`. The results stay in each host's variables until the report, since they are large."""

from __future__ import annotations

from typing import Any, Mapping

from ...module_utils._diagnostics.results import NOT_RUN
from ...module_utils._health.findings import FAIL, PASS, WARN
from .._acceptance import outliers
from .._acceptance.report import Report
from .._maintenance.result import jobs_text
from . import summary
from .outcome import Row, stopped
from .rollout import PLAN, Rollout


class Diagnose(Rollout):
    name = "diagnose"
    published_as = "gpufleet_diagnose"
    planned_step = "diagnose"
    failing = ("failed", "unreachable", FAIL, NOT_RUN)

    def judge(self, name: str, step: str, result: Any, error: Mapping[str, Any] | None = None) -> None:
        is_tested_in_place = step == PLAN and result.get("in_place") and result["needs_drain"]
        if not is_tested_in_place:
            super().judge(name, step, result, error)

    def outcome(self, name: str, step: str, result: Any) -> Row:
        row: Row = {"status": result["status"], **self.work_done(step, result)}
        if row["status"] == "deferred" and result["in_place"] and result["jobs"]:
            advice = "Run again when it is idle, or have its scheduler drain it with gpufleet_drain_ok."
            row.update(stopped("deferred", step, f"It has jobs ({jobs_text(result['jobs'])}). {advice}"))
        return row

    def stops(self) -> dict[str, tuple[str, str]]:
        """The status and the message of each host that has not gone through."""
        self.explain_waiting()
        return {name: (row["status"], row["message"]) for name, row in self.rows.items() if not self.is_going(name)}

    def conclude(self, report: Report, page: str) -> None:
        self.settings["options"]["page"] = page
        for name, host in report["hosts"].items():
            row = self.rows[name]
            row["findings"], row["outliers"] = host["findings"], host["outliers"]
            if self.is_going(name):
                status = host["status"]
                row.update({"status": PASS} if status == PASS else stopped(status, self.planned_step, host["message"]))

    def headline(self) -> list[str]:
        if self.settings["check_mode"]:
            return summary.lists({"Would test": self.with_status(*self.going)}) or ["No host would be tested."]
        passed, warned = len(self.with_status(PASS)), len(self.with_status(WARN))
        failed = len(self.with_status(FAIL, "quarantined"))
        rest = len(self.rows) - passed - warned - failed
        return [f"Of {len(self.rows)} hosts, {passed} pass, {warned} warn, {failed} fail and {rest} are not proved."]

    def details(self) -> list[str]:
        rows = self.rows.items()
        sections = {
            "Fail": {name: row["message"] for name, row in rows if row["status"] == FAIL},
            "Not every test ran": {name: row["message"] for name, row in rows if row["status"] == NOT_RUN},
            "Warn": {name: row["message"] for name, row in rows if row["status"] == WARN and row["findings"]},
            "Outliers": {name: outliers.describe(row["outliers"][0]) for name, row in rows if row.get("outliers")},
        }
        lines = [line for heading, messages in sections.items() for line in summary.section(heading, messages)]
        return [*lines, *super().details()]

    def advice(self) -> list[str]:
        page = self.settings["options"].get("page")
        repair = "Next: gpufleet.nvidia.repair tries the remedy of each failure, and runs the test again."
        return [
            *([f"Report: {page}"] if page else []),
            *([repair] if self.with_status(FAIL, "quarantined") else []),
            *super().advice(),
        ]
