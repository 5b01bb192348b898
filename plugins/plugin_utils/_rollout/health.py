"""The playbook `health`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Mapping

from ...module_utils._base.values import counted, parse_choice
from . import summary
from .outcome import Row
from .run import Run

if TYPE_CHECKING:
    from ...module_utils._health.findings import Finding

_FAILING = {"fail": ("fail",), "warn": ("warn", "fail"), "never": ()}


def failing_statuses(fail_on: Any) -> tuple[str, ...]:
    return _FAILING[parse_choice(fail_on, "gpufleet_health_fail_on", _FAILING, "fail")]


class Health(Run):
    name = "health"
    # Not gpufleet_health: AWX hands a job's summary to the next job as variables, and that name holds the options.
    published_as = "gpufleet_health_status"
    first_row: ClassVar[Row] = {"findings": [], "not_checked": []}
    only_reads = True

    def outcome(self, name: str, step: str, result: Any) -> Row:
        return {"status": result["status"], "findings": result["findings"], "not_checked": result["not_checked"]}

    def failed(self, name: str, row: Row, result: Mapping[str, Any]) -> Row:
        """An unfit host fails its task too."""
        return self.outcome(name, row["step"], result) if "findings" in result else row

    def headline(self) -> list[str]:
        passed, warned, failed = (len(self.with_status(status)) for status in ("pass", "warn", "fail"))
        return [f"Of {counted(len(self.rows), 'host')}, {passed:,} pass, {warned:,} warn and {failed:,} fail."]

    def details(self) -> list[str]:
        """Each kind of finding once, with one host's as the example."""
        kinds: dict[tuple[str, str], dict[str, Finding]] = {}
        for name, row in self.rows.items():
            for finding in row["findings"]:
                kind = " ".join(str(part) for part in (finding["check"], finding.get("code")) if part)
                kinds.setdefault((finding["severity"], kind), {}).setdefault(name, finding)
        lines = []
        for (severity, kind), found in sorted(kinds.items()):
            name, first = next(iter(found.items()))
            example = f"For example, {name}: " if len(found) > 1 else ""
            remedy = "" if first["remedy"] == "none" else f" Remedy: {first['remedy']}."
            lines.append(f"{'Fail' if severity == 'fail' else 'Warn of'} {kind}: {summary.fold(found)}")
            lines.append(f"{summary.INDENT}{example}{first['message']}{remedy}")
        return [*lines, *super().details()]

    def advice(self) -> list[str]:
        more = ["Next: `gpufleet health` on a host lists all its findings."] if self.with_status("warn", "fail") else []
        return [*more, *super().advice()]
