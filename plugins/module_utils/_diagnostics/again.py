"""Runs again the tests that the ledger holds as failed. Only that ends their findings."""

from __future__ import annotations

import json
from typing import Any, Iterator

from .._base.errors import Invalid
from .._health import ledger
from .._health.findings import FAIL
from .._nvml.session import NvmlOptions
from .request import TESTS, parse_request
from .results import Diagnosis, Row, Subject, not_run, summarize, worst
from .run import diagnose


def rerun_failed(nvml_options: NvmlOptions) -> Diagnosis | None:
    """None if no test has failed. Raises FileError for a ledger or a node.json that cannot be read."""
    runs = [_run(options, nvml_options) for options in _requests()]
    if not runs:
        return None
    findings = [finding for run in runs for finding in run["findings"]]
    return {
        "status": worst(run["status"] for run in runs),
        "findings": sorted(findings, key=lambda finding: finding["severity"] != FAIL),
        "results": [result for run in runs for result in run["results"]],
        "warnings": list(dict.fromkeys(warning for run in runs for warning in run["warnings"])),
    }


def _requests() -> Iterator[dict[str, Any]]:
    """Boards that failed in the same way are tested side by side."""
    failed: dict[str, list[str]] = {}
    for uuid, board in ledger.load().boards.items():
        for name, record in board["tests"].items():
            if record["status"] == FAIL and board["present"] and board["index"] is not None:
                engine, _, test = name.rpartition(":")
                # DCGM has tests that only its level runs.
                which = {"tests": test} if test in TESTS else {"level": "long"}
                failed.setdefault(json.dumps({**record.get("options", {}), **which, "engine": engine}), []).append(uuid)
    for text, uuids in failed.items():
        options = json.loads(text)
        # A copy needs its other end.
        yield {**options, "gpus": None if options.get("tests") == "peer" else uuids}


def _run(options: dict[str, Any], nvml_options: NvmlOptions) -> Diagnosis:
    try:
        return diagnose(parse_request(options), nvml_options)
    except Invalid as error:  # The board has gone since the ledger last saw it.
        return summarize([Row(options.get("tests", "software"), Subject(), not_run(str(error)))], [])
