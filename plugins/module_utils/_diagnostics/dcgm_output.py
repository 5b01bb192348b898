"""Reads what `dcgmi diag -j` prints, in the layouts of DCGM 3.0, 3.3 and 4."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, NamedTuple

from .._base.errors import GpuFleetError
from .._base.values import as_keyword, quoted
from .._health.check import Problem
from .._health.findings import FAIL, NONE, RESET, WARN
from .results import Outcome, not_run

MAX_CHARACTERS = 16 << 20
_ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_GPU_GROUP = 1
_MONITOR, _CONFIGURATION, _RESET = 1, 5, 6
_OUR_NAMES = {
    "context_create": "context",
    "gpu_memory": "memory",
    "diagnostic": "compute",
    "targeted_stress": "stress",
}
# Version 3.0 gives no severity, and of its software tests only these are about the hardware.
_HARDWARE_DEPLOYMENT = ("page_retirement/row_remap", "page_retirement", "inforom")
_FIGURES = {
    "pcie": r"(?:GPU to Host|Host to GPU) bandwidth:\s*([0-9]+(?:\.[0-9]+)?) GB/s",
    "memory": r"Allocated [0-9]+ bytes \(([0-9]+(?:\.[0-9]+)?)%\)",
    "compute": r"approximately ([0-9]+(?:\.[0-9]+)?) gigaflops",
}


class Unreadable(GpuFleetError):
    """The output holds no verdict."""


class Entry(NamedTuple):
    """`gpu` is DCGM's id. None is every GPU for a pass, and the node for anything else."""

    test: str
    gpu: int | None
    outcome: Outcome
    skipped: bool


class Report(NamedTuple):
    entries: list[Entry]
    serials: dict[int, str]
    error: str


def parse(text: str) -> Report:
    """Raises Unreadable."""
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"dcgmi printed more than {MAX_CHARACTERS >> 20} MiB.")
    if "{" not in text:
        raise Unreadable(
            f"dcgmi printed no JSON: {quoted(text.strip())}." if text.strip() else "dcgmi printed nothing."
        )
    try:
        # A warning of a library can come before or after it.
        document = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"dcgmi's output is cut off or damaged: {error}.") from error
    try:
        runs = document.get("iterations") or [document]
        roots = [run[name] for run in runs for name in _ROOTS if name in run]
        stopped = " ".join(str(root["runtime_error"]) for root in roots if root.get("runtime_error"))
        report = Report([entry for root in roots for entry in _entries(root)], _serials(runs[0]), stopped)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Unreadable(f"dcgmi's output has a layout that this release does not know: {error!r}.") from error
    if not report.entries:
        raise Unreadable(f"dcgmi could not run: {report.error}" if report.error else "dcgmi's output has no result.")
    return report


def _listed(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item]


def _serials(run: dict[str, Any]) -> dict[int, str]:
    serials = dict(run.get("GPU Device Serials") or {})
    for group in _listed(run.get("entity_groups")):
        if group.get("entity_group_id") == _GPU_GROUP:
            serials.update({one["entity_id"]: one.get("serial_num") for one in _listed(group.get("entities"))})
    return {int(gpu): str(serial) for gpu, serial in serials.items() if str(serial).isdigit()}


def _entries(root: dict[str, Any]) -> Iterator[Entry]:
    for category in _listed(root.get("test_categories")):
        deployment = category["category"] == "Deployment"
        for test in _listed(category.get("tests")):
            own_name = as_keyword(test["name"])
            name = _OUR_NAMES.get(own_name, "software" if deployment else own_name)
            ungraded = WARN if deployment and own_name not in _HARDWARE_DEPLOYMENT else FAIL
            for result in _results(test):
                outcome, skipped = _outcome(name, test["name"], result, ungraded), _status(result) == "skip"
                yield from (Entry(name, gpu, outcome, skipped) for gpu in _gpus(result))


def _results(test: dict[str, Any]) -> list[dict[str, Any]]:
    """With the part of version 4's summary that no result has: an error that belongs to no GPU."""
    results, summary = _listed(test.get("results")), test.get("test_summary") or {}
    told = [warning for result in results for warning in _listed(result.get("warnings"))]
    untold = [warning for warning in _listed(summary.get("warnings")) if warning not in told]
    unexplained = _status(summary) == "fail" and all(_status(result) != "fail" for result in results)
    return [*results, {"status": summary.get("status"), "warnings": untold}] if untold or unexplained else results


def _status(result: dict[str, Any]) -> str:
    return as_keyword(result.get("status"))


def _gpus(result: dict[str, Any]) -> list[int | None]:
    if "entity_id" in result:
        return [int(result["entity_id"])] if result.get("entity_group_id") == _GPU_GROUP else [None]
    listed = str(result.get("gpu_ids", result.get("gpu_id", "")))
    return [int(gpu) for gpu in listed.split(",") if gpu.strip()] or [None]


def _outcome(test: str, title: str, result: dict[str, Any], ungraded: str) -> Outcome:
    status, warnings = _status(result), _listed(result.get("warnings") or result.get("warning"))
    if status not in ("pass", "warn", "fail"):
        said = "skipped it" if status == "skip" else f"gave it the status {quoted(result.get('status'))}"
        return not_run(" ".join([f"DCGM {said}.", *(_text(warning) for warning in warnings)]))
    if status != "pass" and not warnings:
        warnings = [f"DCGM's test {title} says {result['status']}."]
    info = " ".join(" ".join(map(str, _listed(result.get("info")))).split())
    figures = re.findall(_FIGURES[test], info) if test in _FIGURES else []
    problems = tuple(_problem(warning, status == "fail", ungraded) for warning in warnings)
    return Outcome(info, problems, min(map(float, figures), default=None))


def _text(warning: Any) -> str:
    return " ".join(str(warning["warning"] if isinstance(warning, dict) else warning).split())


def _problem(warning: Any, failed: bool, ungraded: str) -> Problem:
    """DCGM prints Fail for a warning too, and for a setting that it does not like."""
    grade = warning.get("error_severity") if isinstance(warning, dict) else None
    if not failed or grade in (_MONITOR, _CONFIGURATION):
        return Problem(WARN, NONE, _text(warning))
    return Problem(FAIL if grade else ungraded, RESET if grade == _RESET else NONE, _text(warning))
