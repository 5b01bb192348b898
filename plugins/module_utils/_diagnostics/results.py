"""What a test found, and the shape in which both engines report it."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple, TypedDict

from .._health.check import Problem
from .._health.findings import FAIL, PASS, WARN, Finding, headline
from .._health.identity import Identity
from .._health.verdict import Verdict
from .request import SPEED_UNITS

NOT_RUN = "not_run"
# What was not tested outranks a warning, which many callers accept.
_BEST_FIRST = (PASS, WARN, NOT_RUN, FAIL)
_LONGEST_LINE = 400
UNITS = {**SPEED_UNITS, "memory": "%"}


class Outcome(NamedTuple):
    """One test on one GPU. Without `complete`, `message` is the reason that it did not run to its end."""

    message: str = ""
    problems: tuple[Problem, ...] = ()
    value: float | None = None
    floor: float | None = None
    complete: bool = True
    pcie_width: int | None = None

    @property
    def status(self) -> str:
        return worst([*(problem.severity for problem in self.problems), PASS if self.complete else NOT_RUN])

    def with_problems(self, *more: Problem) -> Outcome:
        return self._replace(problems=(*self.problems, *more))


class Subject(NamedTuple):
    """What a test ran on: a GPU, one MIG instance of it, or with nothing set the node.

    `settings` says what the site has chosen that changes its speed. Figures compare only where that is the same.
    """

    index: int | None = None  # type: ignore[assignment]
    uuid: str | None = None
    name: str | None = None
    serial: str | None = None
    pci_bus_id: str | None = None
    instance: str | None = None
    settings: str = ""

    @property
    def gpu(self) -> Identity:
        return Identity(self.index, self.uuid, self.name, self.serial, self.pci_bus_id)


class Row(NamedTuple):
    test: str
    subject: Subject
    outcome: Outcome
    usual: float | None = None  # The board's own figure in earlier runs.


class Result(TypedDict):
    test: str
    index: int | None
    uuid: str | None
    name: str | None
    serial: str | None
    instance: str | None
    settings: str
    status: str
    value: float | None
    unit: str | None
    floor: float | None
    usual: float | None
    message: str


class Diagnosis(TypedDict):
    status: str
    findings: list[Finding]
    results: list[Result]
    warnings: list[str]


# Is told, in a line of text, how a run is getting on.
Progress = Callable[[str], None]


def not_run(reason: str) -> Outcome:
    return Outcome(reason, complete=False)


def gravity(status: str) -> int:
    return _BEST_FIRST.index(status)


def worst(statuses: Iterable[str]) -> str:
    """Nothing at all is no pass."""
    return max(statuses, key=gravity, default=NOT_RUN)


def why_not_passed(diagnosis: Diagnosis) -> str:
    """Empty if every test ran and none failed."""
    if diagnosis["status"] == FAIL:
        return headline([finding for finding in diagnosis["findings"] if finding["severity"] == FAIL], _LONGEST_LINE)
    for result in diagnosis["results"]:
        if result["status"] == NOT_RUN:
            where = "" if result["index"] is None else f" on GPU {result['index']}"
            return f"The test {result['test']} did not run{where}: {result['message']}"
    return ""


def summarize(rows: list[Row], warnings: list[str]) -> Diagnosis:
    verdict = Verdict()
    for test, subject, outcome, _ in rows:
        for problem in outcome.problems:
            text = f"{subject.instance}: {problem.message}" if subject.instance else problem.message
            verdict.find(test, None if subject.index is None else subject.gpu, problem._replace(message=text))
    return {
        "status": worst(row.outcome.status for row in rows),
        "findings": verdict.result()["findings"],
        "results": [_result(row) for row in rows],
        "warnings": warnings,
    }


def _result(row: Row) -> Result:
    test, subject, outcome, usual = row
    sentences = [*(problem.message for problem in outcome.problems), outcome.message]
    return {
        "test": test,
        "index": subject.index,
        "uuid": subject.uuid,
        "name": subject.name,
        "serial": subject.serial,
        "instance": subject.instance,
        "settings": subject.settings,
        "status": outcome.status,
        "value": None if outcome.value is None else round(outcome.value, 1),
        "unit": None if outcome.value is None else UNITS[test],
        "floor": None if outcome.floor is None else round(outcome.floor, 1),
        "usual": usual,
        "message": " ".join(filter(None, sentences)),
    }
