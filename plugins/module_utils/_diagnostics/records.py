"""What a run takes from the node's files, and what it leaves in the ledger."""

from __future__ import annotations

import contextlib
import statistics
from typing import Any

from .._base.errors import Busy, FileError
from .._base.values import is_blank, parse_whole_number
from .._health import ledger
from .._health.findings import FAIL, NONE, WARN
from .._policy.documents import NODE, load_node
from .boards import Board
from .request import BUILTIN, DEFAULT_DURATION, Request
from .results import NOT_RUN, UNITS, Row, gravity


def with_stored_width(request: Request) -> Request:
    """The site's width is health's, unless the request has its own. Raises FileError."""
    if request.min_pcie_width is not None or "pcie" not in request.tests or request.engine != BUILTIN:
        return request
    if request.beside_jobs:
        return request
    stored = (load_node()["health"] or {}).get("min_pcie_width")
    name = f"min_pcie_width in {NODE.path}"
    return request._replace(min_pcie_width=None if is_blank(stored) else parse_whole_number(stored, name, most=32))


def widest_links(boards: list[Board]) -> dict[str | None, int]:
    """For each model, the most lanes that one of its boards has now, or has had in its slot."""
    links = [(board.subject.name, board.pcie_width) for board in boards]
    with contextlib.suppress(FileError):  # Storing the results reports it.
        links += [(board["name"], board["widest_link"] or 0) for board in ledger.load().boards.values()]
    return dict(sorted(links, key=lambda link: link[1]))


def _name(test: str, engine: str) -> str:
    """An engine's pass says nothing of what the other found, and their figures differ."""
    return test if engine == BUILTIN else f"{engine}:{test}"


def with_usual(rows: list[Row], engine: str) -> list[Row]:
    """Adds the median of each board's earlier figures, where its settings were the same."""
    if all(row.outcome.value is None for row in rows):
        return rows
    try:
        boards = ledger.load().boards
    except FileError:
        return rows  # Storing the results reports it.

    def usual(row: Row) -> float | None:
        board = boards.get(row.subject.uuid or "")
        record = board and board["tests"].get(_name(row.test, engine))
        if not record or not record["values"] or record.get("settings") != row.subject.settings:
            return None
        return statistics.median_high(record["values"])

    return [row if row.outcome.value is None else row._replace(usual=usual(row)) for row in rows]


def store(rows: list[Row], boards: list[Board], request: Request) -> list[str]:
    """Gives a warning if it cannot. A board's result is that of its worst MIG instance."""
    worst = {}
    for row in sorted(rows, key=lambda row: gravity(row.outcome.status)):
        if row.subject.uuid and (row.outcome.status == FAIL or not request.beside_jobs):
            worst[row.subject.uuid, row.test] = row
    if not worst:
        return []
    try:
        with ledger.update() as stored:
            stored.enter(board.subject.gpu for board in boards)
            for (uuid, _), row in worst.items():
                _note(stored, uuid, row, request)
    except (FileError, Busy) as error:
        return [f"The results are not in the ledger, so health does not know of them: {error}"]
    return []


def _note(stored: ledger.Ledger, uuid: str, row: Row, request: Request) -> None:
    name = _name(row.test, request.engine)
    outcome, before = row.outcome, stored.boards[uuid]["tests"].get(name)
    if outcome.pcie_width:
        stored.note_link(uuid, outcome.pcie_width)
    # Only a pass ends a failure.
    if outcome.status == NOT_RUN or (outcome.status == WARN and before and before["status"] == FAIL):
        return
    failures = [problem for problem in outcome.problems if problem.severity == FAIL]
    message = " ".join(problem.message for problem in failures or outcome.problems)
    # An instance's figure cannot be compared with the board's.
    value = None if outcome.value is None or row.subject.instance else round(outcome.value, 1)
    remedy = failures[0].remedy if failures else NONE
    if before and before.get("settings") != row.subject.settings:
        before["values"] = []
    stored.note_test(uuid, name, outcome.status, message, value, UNITS.get(row.test), remedy)
    record = stored.boards[uuid]["tests"][name]
    record["settings"] = row.subject.settings
    if failures:
        record["options"] = _options_to_repeat(row.test, request)
        stored.add(uuid, ledger.FAULT, f"diagnostics {name}", message)


def _options_to_repeat(test: str, request: Request) -> dict[str, Any]:
    """The site's floor holds again. A burn-in of hours is not repeated, since a node waits for this."""
    return {
        "floors": {test: request.floors[test]} if test in request.floors else None,
        "min_pcie_width": request.min_pcie_width if test == "pcie" else None,
        "duration": min(request.duration, DEFAULT_DURATION),
    }
