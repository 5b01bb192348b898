"""The nodes' answers as tables: one job GPU by GPU, or many by job, user and account."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence, TypedDict

from ...module_utils._base.durations import timestamp
from ...module_utils._monitor import job_usage
from ...module_utils._monitor.job_usage import Usage
from ...module_utils._monitor.records import Record, energy
from ...module_utils._slurm.conf import hostlist
from . import slow

Row = dict[str, Any]


class Answer(TypedDict):
    records: list[Record]
    usages: list[Usage]


class Table(NamedTuple):
    """`name` is that of its CSV file. A row with something under `slow` stands out."""

    name: str
    title: str
    columns: list[str]
    rows: list[Row]


_FIGURES = ["gpu_hours", "joules", "kwh", "energy_note", "throttled_s", "gpu_util_percent", "max_memory_mib", "xids"]
_GPU_COLUMNS = (
    "host index slow joules mean_w estimated energy_note shared throttled_s xids gpu_util_percent max_memory_mib "
    "mean_sm_clock_mhz locked_mhz limit_w job attempt user account state started seconds name uuid"
)


def one_job(job: str, answers: Mapping[str, Answer]) -> Table:
    """The GPUs that stand out come first."""
    hosts = sorted(answers, key=hostlist.natural)
    records = [{**record, "host": host} for host in hosts for record in answers[host]["records"]]
    columns = _GPU_COLUMNS.split()
    rows = []
    for record, causes in zip(records, slow.why_slow(records)):
        is_known = record["joules"] is not None and record["seconds"]
        more = {
            "slow": "; ".join(causes),
            "mean_w": round(record["joules"] / record["seconds"], 1) if is_known else None,
            "started": timestamp(record["started"]),
            "throttled_s": _throttled(record["throttled_s"]),
        }
        rows.append({column: more.get(column, record.get(column)) for column in columns})
    return Table(f"job-{job}", f"GPUs of job {job}", columns, sorted(rows, key=lambda row: not row["slow"]))


def many_jobs(answers: Mapping[str, Answer]) -> list[Table]:
    """In each, the largest use of energy comes first."""
    jobs = job_usage.by_job(usage for answer in answers.values() for usage in answer["usages"])
    nodes: dict[tuple[str, ...], list[str]] = {}
    for host in sorted(answers, key=hostlist.natural):
        for usage in answers[host]["usages"]:
            nodes.setdefault(usage[:3], []).append(host)
    rows = [
        {
            "job": usage.job,
            "user": usage.user,
            "account": usage.account,
            "started": timestamp(usage.started),
            "ended": timestamp(usage.ended),
            "hosts": hostlist.compress(nodes[usage[:3]]),
            **_figures(usage),
        }
        for usage in jobs
    ]
    by_job = _ranked("job", ["job", "user", "account", "started", "ended", "hosts"], rows)
    return [_by("account", jobs), _by("user", jobs), by_job]


def _by(key: str, jobs: Sequence[Usage]) -> Table:
    groups: dict[str, list[Usage]] = {}
    for usage in jobs:
        groups.setdefault(getattr(usage, key), []).append(usage)
    rows = [{key: name, "jobs": len(parts), **_figures(job_usage.total(parts))} for name, parts in groups.items()]
    return _ranked(key, [key, "jobs"], rows)


def _ranked(key: str, columns: list[str], rows: list[Row]) -> Table:
    return Table(f"{key}s", f"By {key}", [*columns, *_FIGURES], sorted(rows, key=lambda row: -(row["joules"] or 0)))


def _figures(usage: Usage) -> Row:
    is_known = usage.unknown < usage.gpus
    return {
        "gpu_hours": round(usage.gpu_seconds / 3600, 4),
        "joules": round(usage.joules, 1) if is_known else None,
        "kwh": round(usage.joules / 3.6e6, 4) if is_known else None,
        "energy_note": _energy_note(usage),
        "throttled_s": _throttled(usage.throttled_s),
        "gpu_util_percent": round(100 * usage.busy_seconds / usage.sampled_seconds, 1)
        if usage.sampled_seconds
        else None,
        "max_memory_mib": usage.max_memory_mib,
        "xids": usage.xids,
    }


def _throttled(seconds: Mapping[str, float] | None) -> dict[str, float] | None:
    return None if seconds is None else {reason: round(one, 1) for reason, one in seconds.items() if one}


def _energy_note(usage: Usage) -> str:
    counts = {"unknown": usage.unknown, "estimated": usage.estimated, "shared": usage.shared}
    notes = [f"{what} for {count} of {usage.gpus} GPUs" for what, count in counts.items() if count]
    return ", ".join([*notes, *(["GPUs of a second type on a node may be missing"] if usage.may_lack_gpus else [])])


def total_in_words(usages: Sequence[Usage]) -> str:
    usage = job_usage.total(usages)
    note, is_incomplete = _energy_note(usage), usage.unknown or usage.may_lack_gpus
    amount = f"{'at least ' if is_incomplete else ''}{energy(usage.joules)}{f' ({note})' if note else ''}"
    return (
        f"{usage.gpu_seconds / 3600:,.2f} GPU hours, and {amount if usage.unknown < usage.gpus else 'unknown energy'}"
    )
