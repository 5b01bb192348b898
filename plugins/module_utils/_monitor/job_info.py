"""A node's answer to the playbook job_stats."""

from __future__ import annotations

from typing import TypedDict

from .._base.errors import Invalid
from . import job_records, job_usage, open_jobs
from .records import Record
from .times import ALWAYS, Window

MAX_JOBS = 50_000


class JobInfo(TypedDict):
    """Of one job it has the `records`, and each one's usage. Of a stretch of time it has each job's usage."""

    recorded: bool
    records: list[Record]
    usages: list[job_usage.Usage]
    running: int
    problems: list[str]


def job_info(job: str | None, window: Window) -> JobInfo:
    folders = job_records.folders(None)
    problems: list[str] = []
    records = job_records.load(folders.jobs, window, problems, job)
    running = {record["job"] for record in records if record["state"] == open_jobs.RUNNING}
    if job is None:
        # A job counts in the stretch in which it ends, so that two stretches never have the same one.
        records = [one for one in records if one["job"] not in running and one["time"] <= window.end]
    if len({record["job"] for record in records}) > MAX_JOBS:
        raise Invalid(f"More than {MAX_JOBS} jobs ended on this node in that time. Choose a shorter one.")
    peers = _peers(records, folders)
    job_records.add_history([*records, *peers], folders.history, problems)
    usages = list(map(job_usage.of_record, records, job_usage.shares([*records, *peers])))
    return {
        "recorded": folders.jobs.is_dir(),
        "records": records if job else [],
        "usages": usages if job else job_usage.by_job(usages),
        "running": len(running),
        "problems": problems,
    }


def _peers(records: list[Record], folders: job_records.Folders) -> list[Record]:
    """The other jobs that may have been on a shared board with these."""
    shared = [record for record in records if record["shared"]]
    if not shared:
        return []
    first, last = min(one["started"] for one in shared), max(one["time"] for one in shared)
    known = {(one["job"], one["started"]) for one in shared}
    later = job_records.load(folders.jobs, Window(first, ALWAYS.end), [])
    return [
        one for one in later if one["shared"] and one["started"] < last and (one["job"], one["started"]) not in known
    ]
