"""The playbook `job_stats`."""

from __future__ import annotations

from typing import Any, ClassVar

from . import summary
from .outcome import Row, stopped
from .run import Run


class JobStats(Run):
    name = "job_stats"
    published_as = "gpufleet_job_stats"
    first_row: ClassVar[Row] = {"recorded": False, "job_count": 0}
    only_reads = True

    def outcome(self, name: str, step: str, result: Any) -> Row:
        row: Row = {"recorded": result["recorded"], "job_count": result["jobs"]}
        # A total that lacks records must not pass for a whole one.
        return {**row, **stopped("failed", step, " ".join(result["problems"]))} if result["problems"] else row

    def headline(self) -> list[str]:
        return list(self.settings["options"]["lines"])

    def details(self) -> list[str]:
        without = [name for name in self.with_status("ok") if not self.rows[name]["recorded"]]
        return [
            *summary.lists({"Have never recorded a job (see the role slurm_job_stats)": without}),
            *super().details(),
        ]
