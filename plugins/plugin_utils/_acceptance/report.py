"""The report of the playbook `diagnose`, from what each host has answered."""

from __future__ import annotations

import collections
import time
from typing import Any, Mapping, NamedTuple, TypedDict

from ...module_utils._base.durations import timestamp
from ...module_utils._diagnostics.results import NOT_RUN, Result, why_not_passed
from ...module_utils._health.findings import FAIL, PASS, WARN, Finding, headline
from . import outliers
from .outliers import Outlier, Spread

VERSION = 1
INCOMPLETE = "incomplete"
_LONGEST_LINE = 400


class Answers(NamedTuple):
    """The results of a host's tasks. `stopped` is its status and why, if the rollout has stopped it."""

    options: Mapping[str, Any]
    diagnosis: Any
    health: Mapping[str, Any]
    stopped: tuple[str, str] | None = None


class Host(TypedDict):
    status: str
    message: str
    options: dict[str, Any]
    findings: list[Finding]
    outliers: list[Outlier]
    results: list[Result]


class SpreadRow(TypedDict):
    test: str
    name: str
    settings: str
    count: int
    lowest: float
    median: float
    highest: float


class Report(TypedDict):
    """`hosts_by_status` counts the hosts. `gpus` counts the boards on which any test ran."""

    version: int
    generated: str
    status: str
    tolerance: float
    gpus: int
    hosts_by_status: dict[str, int]
    spreads: list[SpreadRow]
    hosts: dict[str, Host]


def build(answers: Mapping[str, Answers], tolerance: float) -> Report:
    results = {name: one.diagnosis.get("results", []) for name, one in answers.items()}
    spreads = outliers.spreads(results, {name: one.options.get("engine", "") for name, one in answers.items()})
    found = collections.defaultdict(list)
    for spread in spreads:
        for name, outlier in outliers.find(spread, tolerance):
            found[name].append(outlier)
    hosts = {name: _host(one, found[name]) for name, one in answers.items()}
    return {
        "version": VERSION,
        "generated": timestamp(time.time()),
        "status": _fleet_status(hosts),
        "tolerance": tolerance,
        "gpus": len({one["uuid"] for some in results.values() for one in some if one["status"] != NOT_RUN} - {None}),
        "hosts_by_status": dict(collections.Counter(host["status"] for host in hosts.values())),
        "spreads": [_spread_row(spread) for spread in spreads],
        "hosts": hosts,
    }


def _host(answers: Answers, found: list[Outlier]) -> Host:
    own = answers.diagnosis.get("findings", [])
    # Health repeats each failed test from the ledger.
    failed = {one["uuid"] for one in own if one["severity"] == FAIL}
    health = [
        one for one in answers.health.get("findings", []) if one["check"] != "diagnostics" or one["uuid"] not in failed
    ]
    findings = sorted([*own, *health], key=lambda finding: finding["severity"] != FAIL)
    found = sorted(found, key=lambda outlier: -outlier["below"])
    status, message = answers.stopped or _verdict(answers, findings, found)
    return {
        "status": status,
        "message": message,
        "options": dict(answers.options),
        "findings": findings,
        "outliers": found,
        "results": answers.diagnosis.get("results", []),
    }


def _verdict(answers: Answers, findings: list[Finding], found: list[Outlier]) -> tuple[str, str]:
    if findings and findings[0]["severity"] == FAIL:
        return FAIL, headline([one for one in findings if one["severity"] == FAIL], _LONGEST_LINE)
    for result, key in ((answers.diagnosis, "results"), (answers.health, "findings")):
        if key not in result:
            status = "unreachable" if result.get("unreachable") else "failed"
            return status, str(result.get("msg") or "The tests gave no result.")[:_LONGEST_LINE]
    if answers.diagnosis["status"] == NOT_RUN:
        return NOT_RUN, why_not_passed(answers.diagnosis)
    if findings:
        return WARN, headline(findings, _LONGEST_LINE)
    return (WARN, outliers.describe(found[0])) if found else (PASS, "")


def _fleet_status(hosts: Mapping[str, Host]) -> str:
    statuses = {host["status"] for host in hosts.values()}
    if statuses & {FAIL, "quarantined"}:
        return FAIL
    return INCOMPLETE if statuses - {PASS, WARN} else WARN if WARN in statuses else PASS


def _spread_row(spread: Spread) -> SpreadRow:
    values = [figure.value for figure in spread.figures]
    return {
        "test": spread.test,
        "name": spread.name,
        "settings": spread.settings,
        "count": len(values),
        "lowest": min(values),
        "median": spread.median,
        "highest": max(values),
    }
