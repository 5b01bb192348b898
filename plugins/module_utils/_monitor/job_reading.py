"""The history together with the records of jobs, or the part of it that is one job's."""

from __future__ import annotations

import heapq
from pathlib import Path
from typing import Any, Iterator

from .._base.values import is_blank
from .._nvml.selector import Term
from . import job_records
from .dayfile import day_files
from .reading import Reading
from .records import IDENTITY, Record
from .times import ALWAYS, Window, window


class JobReading(Reading):
    """`names` are those of the options for the beginning, the end and the job. `jobs` are the records of jobs."""

    def __init__(
        self,
        directory: Path | None,
        given: tuple[Any, Any, Any],
        names: tuple[str, str, str],
        terms: list[Term],
        with_jobs: bool = True,
    ) -> None:
        begin, end, job = given
        self.job = None if is_blank(job) else job_records.parse_job(job, names[2])
        self.folders = job_records.folders(directory)
        is_whole_job = self.job and is_blank(begin) and is_blank(end)
        chosen = ALWAYS if is_whole_job else window(begin, end, names[:2])
        super().__init__(self.folders.history, chosen, terms)
        self.jobs: list[Record] = []
        if self.job:
            found = job_records.of_job(self.folders.jobs, self.job, self.warnings)
            self.jobs = [one for one in found if one["started"] <= chosen.end and one["time"] >= chosen.begin]
            first = min((one["started"] for one in self.jobs), default=chosen.begin)
            last = max((one["time"] for one in self.jobs), default=first)
            self.window = Window(max(first, chosen.begin), min(last, chosen.end))
        elif with_jobs:
            self.jobs = job_records.load(self.folders.jobs, chosen, self.warnings)
        if with_jobs:
            job_records.add_history(self.jobs, self.folders.history, [])  # The reading itself tells of damage.
        self.gpus.update({one["uuid"]: {key: one.get(key) for key in IDENTITY} for one in self.jobs})

    @property
    def is_recorded(self) -> bool:
        return bool(self.present or self.jobs or day_files(self.folders.jobs))

    def __iter__(self) -> Iterator[Record]:
        history = filter(self._is_the_jobs, super().__iter__()) if self.job else super().__iter__()
        return iter(heapq.merge(history, filter(self._selected, self.jobs), key=lambda entry: entry["time"]))

    def _is_the_jobs(self, entry: Record) -> bool:
        """A requeued job may have had other GPUs each time. A note about the recorder names none."""
        uuid, moment = entry.get("uuid"), entry["time"]
        return any(uuid in (None, one["uuid"]) and one["started"] <= moment <= one["time"] for one in self.jobs)
