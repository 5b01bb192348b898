"""The jobs that have had their prolog and not yet their epilog. They are kept on disk, to outlast a crash."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, Mapping

from .._base.paths import boot_id, state_dir
from .._base.store import Document

ENDED, RUNNING, NO_EPILOG = "ended", "running", "no_epilog"


def directory() -> Path:
    """Where the records of jobs are, in daily files like the recorder's."""
    return state_dir() / "jobs"


def document(job: str) -> Document:
    return Document(f"jobs/open/{job}.json", True, boot=str, clock=float, epoch=dict, counters=dict, records=list)


def ids() -> list[str]:
    return sorted(path.stem for path in directory().glob("open/*.json"))


def unfinished(opened: Mapping[str, Any], state: str = NO_EPILOG) -> list[dict[str, Any]]:
    """Records without figures. Their `time` is the latest at which the job can have ended."""
    is_this_boot = opened["boot"] == boot_id()
    latest = time.time() - (0 if is_this_boot else time.clock_gettime(time.CLOCK_BOOTTIME))
    state = state if is_this_boot else NO_EPILOG
    note = "the job has not ended" if state == RUNNING else "the epilog did not run"
    return [
        {**record, "time": round(max(latest, record["started"]), 3), "state": state, "energy_note": note}
        for record in opened["records"]
    ]
