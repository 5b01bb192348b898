"""The report's two files. The page needs no network and no script, and can be printed."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from ...module_utils._base.files import write_atomically
from ...module_utils._diagnostics.request import TESTS
from ...module_utils._diagnostics.results import Result
from ...module_utils._health.findings import FAIL, PASS, WARN
from .._html.pages import page_template
from . import outliers, plot
from .report import INCOMPLETE, Report

_VERDICTS = {
    PASS: "Every GPU passed.",
    WARN: "Every GPU was tested and none failed. Some have warnings.",
    INCOMPLETE: "Not every GPU was tested.",
    FAIL: "Some GPUs failed.",
}


class Board(NamedTuple):
    """A line of the table: a GPU or a MIG instance. `slow` are the tests in which it is an outlier."""

    host: str
    results: dict[str, Result]
    slow: set[str]


def write(report: Report, folder: Path) -> list[Path]:
    contents = {folder / "diagnose.json": json.dumps(report, indent=1) + "\n", folder / "diagnose.html": render(report)}
    for path, content in contents.items():
        write_atomically(path, content.encode(errors="replace"))
    return list(contents)


def render(report: Report) -> str:
    hosts = report["hosts"]
    results = {name: host["results"] for name, host in hosts.items()}
    spreads = outliers.spreads(results, {name: host["options"].get("engine", "") for name, host in hosts.items()})
    boards = _boards(report)
    ran = dict.fromkeys(test for board in boards for test in board.results)
    return page_template(Path(__file__).parent, describe=outliers.describe, figure=_figure).render(
        report=report,
        verdict=_VERDICTS[report["status"]],
        asked=list({str(host["options"]): host["options"] for host in hosts.values() if host["options"]}.values()),
        attention=sorted(
            ((name, host) for name, host in hosts.items() if host["status"] != PASS),
            key=lambda item: (item[1]["status"] == WARN, item[1]["status"] not in (FAIL, "quarantined")),
        ),
        plots=[plot.plot(spread, report["tolerance"]) for spread in spreads],
        layout=plot,
        boards=boards,
        tests=sorted(ran, key=lambda test: (*TESTS, test).index(test)),
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.1f}"


def _boards(report: Report) -> list[Board]:
    boards: dict[tuple[str, int | None, str | None], Board] = {}
    for name, host in report["hosts"].items():
        for result in host["results"]:
            key = (name, result["index"], result["instance"])
            boards.setdefault(key, Board(name, {}, set())).results[result["test"]] = result
        for outlier in host["outliers"]:
            boards[name, outlier["index"], outlier["instance"]].slow.add(outlier["test"])
    return list(boards.values())
