"""The engine that runs an installed `dcgmi diag`."""

from __future__ import annotations

from .._base.process import ProgramError, run_unchecked
from .boards import Board
from .dcgm_output import Entry, Report, Unreadable, parse
from .request import Request, dcgm_tests
from .results import Outcome, Progress, Row, Subject, not_run

_LEVELS = {"quick": "1", "medium": "2", "long": "3"}
_NAMES = {"context": "context_create", "compute": "diagnostic", "stress": "targeted_stress"}
_SECONDS = {"quick": 300, "medium": 1800}
_SECONDS_BESIDE_STRESS = 7200


def command(request: Request, boards: list[Board]) -> list[str]:
    names = ",".join(_NAMES.get(test, test) for test in dcgm_tests(request) if test != "software")
    # Every run begins with the software tests, and version 3 has no name for them.
    chosen = _LEVELS[request.level] if request.level else names or _LEVELS["quick"]
    words = ["dcgmi", "diag", "-j", "-r", chosen, "-i", ",".join(str(board.subject.index) for board in boards)]
    if "stress" in request.tests:
        words += ["-p", f"targeted_stress.test_duration={request.duration:.0f}"]
    return words


def run_dcgm(request: Request, boards: list[Board], progress: Progress) -> list[Row]:
    words, subjects = command(request, boards), [board.subject for board in boards]
    progress(" ".join(words))
    said = ""
    try:
        done = run_unchecked(
            words, seconds=_SECONDS.get(request.level or "", _SECONDS_BESIDE_STRESS + request.duration)
        )
        said = (
            f" Its exit status was {done.returncode}. {done.stderr.strip()[-300:]}".rstrip() if done.returncode else ""
        )
        rows = to_rows(parse(done.stdout), subjects, dcgm_tests(request))
    except (ProgramError, Unreadable) as error:
        return [Row(test, one, not_run(f"{error}{said}")) for one in subjects for test in dcgm_tests(request)]
    if said and not any(row.outcome.problems or not row.outcome.complete for row in rows):
        rows.append(Row("software", Subject(), not_run(f"dcgmi failed, and no result says why.{said}")))
    return rows


def to_rows(report: Report, subjects: list[Subject], expected: tuple[str, ...]) -> list[Row]:
    """One row for each test and GPU. Raises Unreadable if DCGM's ids do not mean our GPUs."""
    by_id = {subject.index: subject for subject in subjects}
    for gpu, serial in report.serials.items():
        if gpu in by_id and by_id[gpu].serial not in (None, serial):
            raise Unreadable(f"DCGM numbers the GPUs otherwise than the driver: its GPU {gpu} has the serial {serial}.")
    found: dict[tuple[str, Subject], list[Entry]] = {(test, one): [] for one in subjects for test in expected}
    # Version 3 has an entry for each of several software tests. One that was skipped leaves no gap.
    for entry in (one for one in report.entries if not one.skipped or one.test in set(expected) - {"software"}):
        if entry.gpu is None:
            targets = [Subject()] if entry.outcome.problems else subjects
        else:
            targets = [by_id[entry.gpu]] if entry.gpu in by_id else []
        for subject in targets:
            found.setdefault((entry.test, subject), []).append(entry)
    rows = [Row(test, subject, _merged([one.outcome for one in entries])) for (test, subject), entries in found.items()]
    if report.error:
        rows.append(Row("software", Subject(), not_run(f"dcgmi did not finish: {report.error}")))
    return rows


def _merged(outcomes: list[Outcome]) -> Outcome:
    if not outcomes:
        return not_run("DCGM gave no result for it.")
    return Outcome(
        " ".join(dict.fromkeys(outcome.message for outcome in outcomes if outcome.message)),
        tuple(dict.fromkeys(problem for outcome in outcomes for problem in outcome.problems)),
        min((outcome.value for outcome in outcomes if outcome.value is not None), default=None),
        complete=all(outcome.complete for outcome in outcomes),
    )
