"""The findings of one examination, and what could not be examined."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .._errors import GpuFleetError

if TYPE_CHECKING:
    from .._gpu import Gpu

PASS, WARN, FAIL = "pass", "warn", "fail"
NONE, RESET, REBOOT, REPLACE = "none", "reset", "reboot", "replace"


class Problem(NamedTuple):
    severity: str
    remedy: str
    message: str


class CannotTell(GpuFleetError):
    """A check has nothing to go by. The message is the reason."""


class Verdict:
    def __init__(self) -> None:
        self._findings: list[dict[str, Any]] = []
        self._not_checked: list[dict[str, Any]] = []

    def find(self, check: str, gpu: Gpu | None, problem: Problem) -> None:
        message = f"{gpu.label}: {problem.message}" if gpu else problem.message
        row = _row(check, gpu, severity=problem.severity, message=message, remedy=problem.remedy)
        if row not in self._findings:
            self._findings.append(row)

    def leave_out(self, check: str, gpu: Gpu | None, reason: str) -> None:
        self._not_checked.append(_row(check, gpu, reason=reason))

    def result(self) -> dict[str, Any]:
        """Failures come first, so that the first finding can serve as a drain reason."""
        findings = sorted(self._findings, key=lambda finding: finding["severity"] != FAIL)
        return {
            "status": findings[0]["severity"] if findings else PASS,
            "findings": findings,
            "not_checked": self._not_checked,
        }


def _row(check: str, gpu: Gpu | None, **details: str) -> dict[str, Any]:
    return {"check": check, "index": gpu and gpu.index, "uuid": gpu and gpu.uuid, **details}
