"""Makes a job's records from two readings of the counters, and stores them."""

from __future__ import annotations

import time
from typing import Any, Mapping, NamedTuple

from .._base.errors import FileError
from .._base.locks import locked
from .._base.paths import run_dir
from .._health import kernel_log
from .._monitor import open_jobs
from .._monitor.archive import Archive
from .._monitor.records import Record
from .._monitor.settings import Settings
from . import counters
from .counters import Counters

LOCK_WAIT = 10.0
# A counter that our own session has just started holds no more than this many seconds at the power limit.
_FRESH_SECONDS = 10
_STUCK_SECONDS = 5


class Energy(NamedTuple):
    """`energy_note` says why there is no exact figure."""

    joules: float | None
    estimated: bool = False
    energy_note: str | None = None


def finished(opened: Mapping[str, Any], readings: Mapping[str, Counters]) -> list[Record]:
    seconds, log = time.monotonic() - opened["clock"], counters.read_log()
    restarted = counters.has_restarted(opened["epoch"], counters.epoch(log))
    records = []
    for record in opened["records"]:
        before, after = opened["counters"].get(record["uuid"]), readings.get(record["uuid"])
        limit = (after or before or {}).get("power_limit_mw")
        records.append(
            {
                **record,
                "time": round(max(time.time(), record["started"]), 3),
                "state": open_jobs.ENDED,
                "seconds": round(seconds, 3),
                **_rise(before, after, seconds, restarted),
                "xids": _xids(log, record["pci_bus_id"], opened["epoch"]["logged"]),
                "limit_w": limit and limit / 1000,
            }
        )
    return records


def _rise(before: Counters | None, after: Counters | None, seconds: float, restarted: bool) -> dict[str, Any]:
    if not before or not after:
        return {**Energy(None, energy_note="the GPU did not answer")._asdict(), "throttled_s": None}
    earlier, first, last = before["throttled_ns"], before["millijoules"], after["millijoules"]
    throttled = {
        reason: total - earlier[reason] for reason, total in after["throttled_ns"].items() if reason in earlier
    }
    is_persistent = before["persistent"] and after["persistent"]
    # Without persistence mode the driver lets go of an idle GPU, and the epilog then finds its counters new.
    may_be_new = not is_persistent and (last or 0) <= (after["power_limit_mw"] or 1_000_000) * _FRESH_SECONDS
    has_fallen = any(rise < 0 for rise in throttled.values()) or (last is not None and last < (first or 0))
    if first is None or last is None:
        energy = Energy(None, energy_note="the board has no energy counter")
    elif restarted or has_fallen:
        energy = Energy(None, energy_note="the counter restarted")
    elif may_be_new:
        energy = Energy(None, energy_note="persistence mode is off")
    elif first == last and seconds > _STUCK_SECONDS:
        energy = Energy(None, energy_note="the counter stood still")
    else:
        energy = Energy((last - first) / 1000, not is_persistent, None if is_persistent else "persistence mode is off")
    is_sound = throttled and not (restarted or has_fallen or may_be_new)
    return {
        **energy._asdict(),
        "counter_mj": None if energy.joules is None else first,
        "throttled_s": {reason: round(rise / 1e9, 1) for reason, rise in throttled.items()} if is_sound else None,
    }


def _xids(log: kernel_log.KernelLog | None, bus_id: str | None, since: int) -> list[int] | None:
    if log is None or bus_id is None:
        return None
    own = (entry for entry in log.entries if entry.kind == kernel_log.XID and entry.slot == kernel_log.slot(bus_id))
    return sorted({entry.code or 0 for entry in own if entry.sequence > since})


def store(job: str, records: list[Record], options: Mapping[str, Any]) -> None:
    """Appends the records, unless another hook has closed the job. Where that fails, the job stays open."""
    with locked(run_dir() / "jobs.lock", LOCK_WAIT):
        if not open_jobs.document(job).path.exists():
            return
        archive = Archive(Settings(open_jobs.directory(), max_age=options["max_age"]))
        archive.append(records)
        if archive.backlog:
            raise FileError(f"Cannot append to the records in {open_jobs.directory()}. Is the disk full?")
        open_jobs.document(job).save(None)
