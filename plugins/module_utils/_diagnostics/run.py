"""Proves that a node's GPUs work, by loading them. It takes no lock and changes no setting."""

from __future__ import annotations

from .._base.errors import GpuFleetError, Invalid
from .._nvml.session import NvmlOptions
from .._nvml.worker import with_nvml
from . import records
from .boards import Board, read_boards
from .request import BUILTIN, TESTS, Request, dcgm_tests
from .results import Diagnosis, Outcome, Progress, Row, Subject, not_run, summarize
from .software import after_error

WOULD_RUN = not_run("It would run, but this is check mode.")


def diagnose(
    request: Request,
    nvml_options: NvmlOptions,
    check: bool = False,
    progress: Progress = lambda _: None,
    remember: bool = True,
) -> Diagnosis:
    """Only bad input and an unreadable node.json raise, before any load.

    A sick driver or GPU is a finding, and any other obstacle makes a test `not_run`. In `check` mode nothing is
    loaded. Without `remember` the results stay out of the ledger.
    """
    request = records.with_stored_width(request)
    try:
        boards = with_nvml(nvml_options, lambda nvml: read_boards(nvml, request), isolate=True)
    except Invalid:
        raise
    except GpuFleetError as error:
        return summarize([Row("software", Subject(), after_error(error))], [])
    if not boards:
        return summarize([Row("software", Subject(), not_run("The driver finds no GPU."))], [])
    rows = [row for board in boards if board.selected and board.obstacle for row in _untested(board, request)]
    free = [board for board in boards if board.selected and not board.obstacle]
    warnings = []
    if check:
        rows += _planned(free, request)
    elif free:
        tested = records.with_usual(_test(request, nvml_options, boards, free, progress), request.engine)
        warnings = records.store(tested, boards, request) if remember else []
        rows += tested
    rows.sort(key=lambda row: (row.subject.index or 0, row.subject.instance or "", _place(row.test)))
    return summarize(rows, warnings)


def _place(test: str) -> int:
    return TESTS.index(test) if test in TESTS else len(TESTS)


def _untested(board: Board, request: Request) -> list[Row]:
    outcomes = dict.fromkeys(
        request.tests if request.engine == BUILTIN else dcgm_tests(request), not_run(board.obstacle)
    )
    if board.problem:
        outcomes["software"] = Outcome(problems=(board.problem,))
    return [Row(test, board.subject, outcome) for test, outcome in outcomes.items()]


def _planned(free: list[Board], request: Request) -> list[Row]:
    if request.engine != BUILTIN:
        return [Row(test, board.subject, WOULD_RUN) for board in free for test in dcgm_tests(request)]
    subjects = [part.subject for board in free for part in board.parts]
    whole = [subject for subject in subjects if not subject.instance]
    return [
        Row(test, subject, WOULD_RUN)
        for subject in subjects
        for test in request.tests
        if test != "peer" or request.level is None or (subject in whole and len(whole) > 1)
    ]


def _test(
    request: Request, nvml_options: NvmlOptions, boards: list[Board], free: list[Board], progress: Progress
) -> list[Row]:
    # Only a run that loads a GPU pays for compiling an engine.
    if request.engine != BUILTIN:
        from .dcgm import run_dcgm

        return run_dcgm(request, free, progress)
    from .builtin import run_builtin

    widest = records.widest_links(boards) if "pcie" in request.tests else {}
    return run_builtin(request, nvml_options, free, widest, progress)
