"""Ends the jobs that break the rules, and tells their owners why.

It stands in for `genv enforce`, which ends innocent jobs, and crashes on a process title, a lost GPU or MIG.
"""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path
from typing import Callable, Hashable

from .._base.errors import FileError
from . import backup, boards, jobs, notices, processes, rules
from .jobs import Job
from .state import State


class Enforcer:
    def __init__(self, path: Path, dry_run: bool, log: Callable[[str], None]) -> None:
        self._path = path
        self._dry_run = dry_run
        self._log = log
        self._environments: dict[tuple[int, int], str] = {}
        self._once_attached: set[tuple[tuple[int, int], int]] = set()
        self._told: set[Hashable] = set()

    def check(self, site_rules: rules.Rules) -> None:
        found = boards.read()
        with backup.changing(self._path, self._log) as now:
            boards.complete_list(now, found)
            running = jobs.find(found, now, self._environments)
            breaches = rules.breaches(site_rules, now, running, self._once_attached)
            for excess in list(rules.excesses(site_rules.quota, now, running)):
                breaches += [rules.Breach(job, excess.reason) for job in excess.jobs]
                if not excess.jobs:  # A busy one goes at a later check, once its jobs have ended.
                    self._detach(now, excess)
            self._remember(now, running)
        for job, reason in breaches:
            self._end(job, reason)

    def _remember(self, now: State, running: list[Job]) -> None:
        keys = {job.key for job in running}
        self._environments = {job.key: job.eid for job in running if job.eid}
        self._told &= keys
        self._once_attached = {(key, gpu) for key, gpu in self._once_attached if key in keys}
        self._once_attached |= {(job.key, gpu) for job in running if job.eid for gpu in now.attached(job.eid)}

    def _detach(self, now: State, excess: rules.Excess) -> None:
        for eid in excess.eids:
            now.detach(eid, excess.gpu)
        self._tell(
            excess.uid, f"Detached the idle GPU {excess.gpu}, because {excess.reason}. Run `genv attach --refresh`."
        )

    def _end(self, job: Job, reason: str) -> None:
        process = job.process
        still = processes.find(process.pid)
        if still is None or still.started != process.started:
            return
        if job.key not in self._told:
            self._told.add(job.key)
            verb = "DRY RUN, nothing was ended: would end" if self._dry_run else "Sent SIGTERM to"
            what = f"process {process.pid} ({process.name}) of {processes.user_name(process.uid)}"
            self._tell(process.uid, f"{verb} {what} on GPU {', '.join(map(str, job.memory))}, because {reason}.")
        if not self._dry_run:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGTERM)

    def _tell(self, uid: int, text: str) -> None:
        self._log(text)
        try:
            notices.add(uid, text)
        except FileError as error:
            self._log(f"The user was not told: {error}")
