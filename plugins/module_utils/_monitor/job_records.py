"""Reads the records of jobs, and completes them with what the recorder saw meanwhile."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Iterable, NamedTuple

from .._base.errors import FileError, Invalid
from .._base.values import quoted
from .._nvml.selector import parse_selector
from . import open_jobs, settings
from .reading import Reading
from .records import FIELDS, Record
from .summary import Bucket
from .times import ALWAYS, Window

_SAMPLED = ("power_w", "gpu_util_percent", "memory_used_mib", "sm_clock_mhz")
# Samples speak for a job unless they have a gap that is longer than both of these.
_GAP_SECONDS, _GAP_SHARE = 60, 0.1
_NUMBER = (int, float)
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("job", "user", "account", "partition", "state", "energy_note"), str),
    **dict.fromkeys(("attempt", "joules", "counter_mj", "limit_w"), _NUMBER),
    "throttled_s": dict,
    "xids": list,
    "locked_mhz": list,
}


class Folders(NamedTuple):
    history: Path
    jobs: Path


def folders(directory: Path | None) -> Folders:
    """A `directory` holds files that were copied from a node, with those of jobs in its folder `jobs`."""
    return (
        Folders(directory, directory / "jobs")
        if directory
        else Folders(settings.load().directory, open_jobs.directory())
    )


def parse_job(raw: Any, where: str) -> str:
    text = str(raw).strip()
    if re.fullmatch(r"[0-9]{1,10}", text) and int(text):
        return str(int(text))
    hint = ""
    if re.fullmatch(r"[0-9]{1,10}[_+][0-9]{1,10}", text):
        hint = f" Slurm tells the hooks only each task's own number, which `sacct -nXj {text} -o JobIDRaw` prints."
    raise Invalid(f"{where} {quoted(raw)} is not a job's number. Allowed: digits, as in SLURM_JOB_ID.{hint}")


def load(directory: Path, window: Window, warnings: list[str], job: str | None = None) -> list[Record]:
    """The records of the jobs that ended in the window or still run, oldest first. Each has all the fields."""
    reading = Reading(directory, window, parse_selector(None))
    found = [entry for entry in reading if entry["kind"] == "job" and job in (None, entry.get("job"))]
    sound = [entry for entry in found if _is_sound(entry)]
    warnings += reading.warnings
    if len(sound) < len(found):
        warnings.append(f"{directory}: {len(found) - len(sound)} records of jobs are damaged, and were skipped.")
    if directory == open_jobs.directory():
        sound += _still_open(window, warnings, job)
    # A crash can come between writing a job's records and closing it. The first has the figures.
    unique = {(entry["job"], entry["started"], entry["uuid"]): entry for entry in reversed(sound)}
    blank = dict.fromkeys(FIELDS["job"])
    records = [{**entry, **blank, "estimated": False, **entry} for entry in unique.values()]
    return sorted(records, key=lambda entry: (entry["time"], entry.get("index") or 0))


def _still_open(window: Window, warnings: list[str], job: str | None) -> list[Record]:
    """A job that runs is in every window that does not end before it began."""
    records = []
    for one in open_jobs.ids() if job is None else [job]:
        try:
            opened = open_jobs.document(one).load()
        except FileError as error:
            warnings.append(str(error))
            continue
        records += open_jobs.unfinished(opened, open_jobs.RUNNING) if opened else []
    return [entry for entry in records if entry["started"] <= window.end and entry["time"] >= window.begin]


def _is_sound(entry: Record) -> bool:
    return (
        all(entry.get(key) is not None for key in ("job", "uuid", "started", "state"))
        and all(entry.get(key) is None or isinstance(entry[key], kind) for key, kind in _TYPES.items())
        and all(isinstance(seconds, _NUMBER) for seconds in (entry.get("throttled_s") or {}).values())
        and all(isinstance(number, int) for key in ("xids", "locked_mhz") for number in entry.get(key) or ())
        and (entry["state"] != open_jobs.ENDED or entry.get("seconds") is not None)
    )


def of_job(directory: Path, job: str, warnings: list[str]) -> list[Record]:
    return load(directory, ALWAYS, warnings, job)


class _Witness:
    """What the recorder saw on one GPU during one job."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._bucket = Bucket(_SAMPLED)
        self._xids: set[int] = set()
        self._tells_throttling = False
        self._last = record["started"]
        self._gap = 0.0

    def add(self, entry: Record) -> None:
        if entry["kind"] == "sample":
            self._bucket.add(entry)
            self._tells_throttling |= entry.get("throttle") is not None
            self._gap, self._last = max(self._gap, entry["time"] - self._last), entry["time"]
        elif entry["kind"] == "xid" and entry.get("xid") is not None:
            self._xids.add(entry["xid"])

    def complete(self) -> None:
        record, bucket = self.record, self._bucket
        seconds = record["time"] - record["started"]
        gap = max(self._gap, record["time"] - self._last)
        is_covered = bucket.samples and gap <= max(_GAP_SECONDS, _GAP_SHARE * seconds)
        if self._xids or is_covered:
            record["xids"] = sorted(self._xids.union(record["xids"] or ()))
        if not is_covered:
            return
        power, use, memory, clock = (bucket.spreads[key] for key in _SAMPLED)
        record["gpu_util_percent"] = use.mean if use.count else None
        record["max_memory_mib"] = memory.high if memory.count else None
        record["mean_sm_clock_mhz"] = clock.mean if clock.count else None
        if record["joules"] is None and power.count == bucket.samples and record["state"] == open_jobs.ENDED:
            record.update(joules=round(power.total / power.count * record["seconds"], 1), estimated=True)
        if self._tells_throttling:
            sampled = {reason: round(seconds * count / bucket.samples, 1) for reason, count in bucket.throttled.items()}
            record["throttled_s"] = {**sampled, **(record["throttled_s"] or {})}


def add_history(records: Iterable[Record], directory: Path, warnings: list[str]) -> None:
    """Fills in utilisation, memory and clock, and estimates what the counters did not tell, in one pass."""
    # Without an epilog, the samples may be those of the time after the job.
    witnesses = [_Witness(record) for record in records if record["state"] != open_jobs.NO_EPILOG]
    if not witnesses:
        return
    waiting: dict[str, list[_Witness]] = {}
    for witness in sorted(witnesses, key=lambda one: -one.record["started"]):
        waiting.setdefault(witness.record["uuid"], []).append(witness)
    active: dict[str, list[_Witness]] = {uuid: [] for uuid in waiting}
    span = Window(min(one.record["started"] for one in witnesses), max(one.record["time"] for one in witnesses))
    reading = Reading(directory, span, parse_selector(None))
    for entry in reading:
        uuid, moment = entry.get("uuid"), entry["time"]
        if uuid in waiting:
            while waiting[uuid] and waiting[uuid][-1].record["started"] <= moment:
                active[uuid].append(waiting[uuid].pop())
            active[uuid] = [witness for witness in active[uuid] if moment <= witness.record["time"]]
            for witness in active[uuid]:
                witness.add(entry)
    warnings += reading.warnings
    for witness in witnesses:
        witness.complete()
