"""The files and the summary of the playbook job_stats."""

from __future__ import annotations

import csv
import io
import json
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from ...module_utils._base.durations import timestamp
from ...module_utils._base.errors import Invalid
from ...module_utils._base.files import write_atomically
from ...module_utils._base.values import counted, is_blank, listed
from ...module_utils._monitor.formats import csv_field, printable
from ...module_utils._monitor.job_records import parse_job
from ...module_utils._monitor.job_usage import Usage
from ...module_utils._monitor.times import ALWAYS, window
from .._html.pages import page_template
from . import tables
from .tables import Answer, Table

ROWS_ON_THE_PAGE = 5000
_SLOW_IN_THE_SUMMARY = 8
_TOP_USERS = 3


class Question(NamedTuple):
    """The times are settled on the controller, so that all nodes answer for the same stretch."""

    job: str
    begin: float
    end: float


def parse_question(job: Any, since: Any, until: Any) -> Question:
    number = "" if is_blank(job) else parse_job(job, "gpufleet_job")
    if number and is_blank(since) and is_blank(until):
        return Question(number, *ALWAYS)
    return Question(number, *window(since, until, ("gpufleet_since", "gpufleet_until")))


def write(question: Question, results: Mapping[str, Any], folder: Path) -> list[str]:
    """Returns the lines of the summary. `results` are those of the module _job_stats, by host."""
    answers = {host: _answer(result["data"]) for host, result in results.items() if "data" in result}
    usages = [usage for answer in answers.values() for usage in answer["usages"]]
    gaps = [host for host, result in results.items() if host not in answers or result["problems"]]
    caveat = [f"Incomplete: records of {listed(gaps)} could not be read."] if gaps else []
    if question.job and not usages:
        raise Invalid(" ".join([f"No host has a record of job {question.job}.", *caveat]))
    if question.job:
        shown = [tables.one_job(question.job, answers)]
        title, name, lines = f"Job {question.job}", shown[0].name, _about_one(shown[0], usages)
    else:
        shown = tables.many_jobs(answers)
        title, name, lines = "GPU jobs", "jobs", _about_many(question, shown, usages)
    lines = [*map(printable, lines), *caveat]
    for table in shown:
        write_atomically(folder / f"{table.name}.csv", _csv(table).encode(errors="replace"))
    write_atomically(folder / f"{name}.html", _page(title, lines, shown).encode(errors="replace"))
    return [*lines, f"Report: {folder / name}.html, with {listed(f'{table.name}.csv' for table in shown)} beside it."]


def _answer(data: str) -> Answer:
    parsed = json.loads(data)
    return {"records": parsed["records"], "usages": [Usage(*usage) for usage in parsed["usages"]]}


def _about_one(table: Table, usages: list[Usage]) -> list[str]:
    first = usages[0]
    boards, hosts = {(row["host"], row["uuid"]) for row in table.rows}, {row["host"] for row in table.rows}
    who = ", ".join(filter(None, (first.user, first.account)))
    had = f"{counted(len(boards), 'GPU')} on {counted(len(hosts), 'host')}"
    lines = [
        f"Job {first.job} ({who}) had {had}: {tables.total_in_words(usages)}.",
        *(["It is still running, or has had no epilog."] if any(row["state"] != "ended" for row in table.rows) else []),
    ]
    slow = [f"Stands out: {row['host']} GPU {row['index']}: {row['slow']}." for row in table.rows if row["slow"]]
    more = len(slow) - _SLOW_IN_THE_SUMMARY
    if not slow and any(row["throttled_s"] is not None for row in table.rows):
        lines.append("No GPU stands out.")
    return [*lines, *slow[:_SLOW_IN_THE_SUMMARY], *([f"So do {more} more."] if more > 0 else [])]


def _about_many(question: Question, shown: list[Table], usages: list[Usage]) -> list[str]:
    _, users, jobs = shown
    stretch = f"from {timestamp(question.begin)} to {timestamp(question.end)}"
    if not usages:
        return [f"No job with GPUs ended {stretch}."]
    top = [f"{row['user']} {row['kwh']:g} kWh" for row in users.rows[:_TOP_USERS] if row["kwh"]]
    return [
        f"{counted(len(jobs.rows), 'job')} ended {stretch}: {tables.total_in_words(usages)}.",
        *([f"Most energy: {', '.join(top)}."] if top else []),
    ]


def _csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows([csv_field(row[column]) for column in table.columns] for row in table.rows)
    return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, (dict, list)):
        return str(csv_field(value))
    return "-" if value is None else printable(str(value))


def _page(title: str, lines: list[str], shown: list[Table]) -> str:
    return page_template(Path(__file__).parent, cell=_cell).render(
        title=title, lines=lines, tables=shown, most=ROWS_ON_THE_PAGE
    )
