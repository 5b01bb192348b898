"""Collects the findings of one examination, and what could not be examined."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

from .check import Problem
from .findings import (
    FAIL,
    NONE,
    NOT_APPLICABLE,
    PASS,
    REBOOT,
    REPLACE,
    RESET,
    WARN,
    Finding,
    Health,
    NotChecked,
    Process,
)
from .identity import NOBODY, Identity, label

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu

_GRAVEST_FIRST = (REPLACE, REBOOT, RESET, NONE)
_NAMED = 4


class Verdict:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._not_checked: list[NotChecked] = []

    def find(self, check: str, gpu: Gpu | Identity | None, problem: Problem) -> None:
        about = gpu or NOBODY
        finding: Finding = {
            "check": check,
            "index": about.index,
            "uuid": about.uuid,
            "serial": about.serial,
            "pci_bus_id": about.pci_bus_id,
            "severity": problem.severity,
            "message": (f"{label(gpu)}: " if gpu else "") + problem.message + _on_it(problem.processes),
            "summary": problem.message,
            "remedy": problem.remedy,
            "code": problem.code,
            "advisory": problem.advisory and problem.severity == WARN,
            "processes": list(problem.processes),
        }
        if finding not in self._findings:
            self._findings.append(finding)

    def leave_out(self, check: str, gpu: Gpu | Identity | None, reason: str, cause: str = NOT_APPLICABLE) -> None:
        about = gpu or NOBODY
        row: NotChecked = {"check": check, "index": about.index, "uuid": about.uuid, "reason": reason, "cause": cause}
        if row not in self._not_checked:
            self._not_checked.append(row)

    def result(self) -> Health:
        failures = [finding for finding in self._findings if finding["severity"] == FAIL]
        # Among equals, an XID is the cause, and a lost GPU or a dead driver only its effect.
        failures.sort(key=lambda finding: (_GRAVEST_FIRST.index(finding["remedy"]), finding["code"] is None))
        findings = failures + [finding for finding in self._findings if finding["severity"] != FAIL]
        return {
            "status": findings[0]["severity"] if findings else PASS,
            "findings": findings,
            "not_checked": self._not_checked,
        }


def _on_it(processes: Sequence[Process]) -> str:
    names = [
        f"{one['name'] or 'process'} (pid {one['pid']}" + (f", Slurm job {one['job']})" if one["job"] else ")")
        for one in processes[:_NAMED]
    ]
    more = f" and {len(processes) - _NAMED} more" if len(processes) > _NAMED else ""
    return f" On it: {', '.join(names)}{more}." if names else ""
