"""Runs the checks, and makes a report that names no machine, card or process."""

from __future__ import annotations

import collections
import contextlib
import json
import platform
import re
from typing import Any, TypedDict

from .._base.errors import GpuFleetError, Invalid
from .._base.locks import writer_lock
from .._nvml.exclusive import recorder_paused
from .._nvml.gpu import Gpu, discover
from .._nvml.selector import Term, parse_selector, select
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._policy.facts import gather
from . import experiments, readings
from .diagnostics import diagnostics
from .trial import obstacle, trial
from .verdict import DIFFERS, HOLDS, NOTED, SKIPPED, Check, Verdict, judge, row

VERSION = 1
_BOARD_KEYS = ("index", "name", "memory_mib", "vbios", "error", "settings", "pending", "limits")
_PRIVATE = re.compile(
    r"(?i)(?:GPU-|MIG-)*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
    r"|[^\",:]{1,15} \(pid \d+\)"
)


class Result(TypedDict):
    changed: bool
    report: dict[str, Any]  # Without serial numbers, UUIDs or bus ids.
    summary: dict[str, Any]
    problem: str  # Why the checks stopped early. It fails no task, so that the playbook can save the report first.


def run(nvml_options: NvmlOptions, gpus: Any, write: bool, disrupt: bool, load: bool = False) -> Result:
    """With `load`, the diagnostics run on idle GPUs: `quick`, or `medium` where there is consent to write."""
    terms = parse_selector(gpus, "gpus")
    node, serials, subjects = with_nvml(nvml_options, lambda nvml: _describe_node(nvml, terms))
    rows: list[dict[str, Any]] = []
    written: list[Check] = []
    problem = ""
    try:
        for index in [gpu["index"] for gpu in node["gpus"] if not gpu["error"]]:
            rows += _read(nvml_options, index, readings.PER_GPU, index)
        if subjects:
            rows += _read(nvml_options, subjects[0], readings.PER_NODE, None)
        if load and subjects:
            rows += diagnostics(nvml_options, subjects, "medium" if write or disrupt else "quick")
        with writer_lock(check=not (write or disrupt)):
            for index in subjects:
                for check in experiments.WRITING + experiments.DISRUPTIVE:
                    if disrupt or (write and check in experiments.WRITING):
                        _experiment(nvml_options, index, check, rows, written)
                    else:
                        rows.append(row(check, index, Verdict(SKIPPED, "it needs consent to write")))
    except GpuFleetError as error:
        problem = str(error)
    report = _scrubbed({"version": VERSION, **node, "stopped": problem or None, "checks": rows}, serials)
    counts = collections.Counter(one["verdict"] for one in rows)
    summary: dict[str, Any] = {name: counts[name] for name in (HOLDS, NOTED, SKIPPED)}
    summary[DIFFERS] = sorted({one["check"] for one in rows if one["verdict"] == DIFFERS})
    return {"changed": bool(written), "report": report, "summary": summary, "problem": problem}


def _describe_node(nvml: Nvml, terms: list[Term]) -> tuple[dict[str, Any], list[str], list[int]]:
    """The node's description, its serial numbers, and one GPU of each model to experiment on, idle if any is."""
    found = discover(nvml)
    selection = select(terms, found)
    if selection.unmatched:
        raise Invalid(" ".join(selection.unmatched))
    facts = gather(nvml, selection.gpus)
    node = {
        "driver_version": facts["driver_version"],
        "cuda_version": facts["cuda_version"],
        "kernel": platform.release(),
        "machine": platform.machine(),
        "python": platform.python_version(),
        "gpus": [{key: value for key, value in gpu.items() if key in _BOARD_KEYS} for gpu in facts["gpus"]],
    }
    subjects: dict[str | None, int] = {}
    for gpu in sorted((gpu for gpu in selection.gpus if not gpu.error), key=lambda gpu: bool(obstacle(gpu))):
        subjects.setdefault(gpu.name, gpu.index)
    return node, [gpu.serial for gpu in found if gpu.serial], sorted(subjects.values())


def _read(nvml_options: NvmlOptions, index: int, checks: list[Check], shown_as: int | None) -> list[dict[str, Any]]:
    def job(nvml: Nvml) -> list[dict[str, Any]]:
        gpu = Gpu(nvml, index)
        return [row(check, shown_as, judge(check, gpu)) for check in checks]

    return with_nvml(nvml_options, job)


def _experiment(
    nvml_options: NvmlOptions, index: int, check: Check, rows: list[dict[str, Any]], written: list[Check]
) -> None:
    def job(nvml: Nvml) -> tuple[Verdict, list[str]]:
        with recorder_paused() if check in experiments.DISRUPTIVE else contextlib.nullcontext():
            return trial(check, Gpu(nvml, index))

    try:
        verdict, left = with_nvml(nvml_options, job)
    except GpuFleetError as error:
        written.append(check)
        raise GpuFleetError(f"During {check.__name__} on GPU {index}: {error}") from error
    rows.append(row(check, index, verdict))
    if left or verdict.name != SKIPPED:
        written.append(check)
    if left:
        raise GpuFleetError(f"After {check.__name__}, {'; '.join(left)}. No further check was run.")


def _scrubbed(report: dict[str, Any], serials: list[str]) -> dict[str, Any]:
    def scrub(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [scrub(item) for item in value]
        if not isinstance(value, str):
            return value
        for serial in serials:
            value = re.sub(rf"\b{re.escape(serial)}\b", "(removed)", value) if len(serial) > 4 else value
        return _PRIVATE.sub("(removed)", value)

    return scrub(json.loads(json.dumps(report, default=repr)))
