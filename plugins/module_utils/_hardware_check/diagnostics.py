"""A run of the built-in diagnostics, as rows of the report."""

from __future__ import annotations

from typing import Any

from .._diagnostics.request import parse_request
from .._diagnostics.results import NOT_RUN, worst
from .._diagnostics.run import diagnose
from .._health.findings import PASS
from .._nvml.session import NvmlOptions
from .verdict import DIFFERS, HOLDS, SKIPPED, Verdict, row

_VERDICTS = {PASS: HOLDS, NOT_RUN: SKIPPED}
_KEYS = ("test", "status", "value", "unit", "floor", "message")


def diagnostics(nvml_options: NvmlOptions, indices: list[int], level: str) -> list[dict[str, Any]]:
    """The diagnostics' kernels run and give the known answers, and a sound GPU is above their floors.

    A `differs` may be our fault, so nothing goes into the ledger.
    """
    results = diagnose(parse_request({"gpus": indices, "level": level}), nvml_options, remember=False)["results"]
    rows = []
    for index in dict.fromkeys(result["index"] for result in results):
        own = [result for result in results if result["index"] == index]
        verdict = _VERDICTS.get(worst(result["status"] for result in own), DIFFERS)
        observed = [{key: value for key, value in result.items() if key in _KEYS} for result in own]
        rows.append(row(diagnostics, index, Verdict(verdict, observed)))
    return rows
