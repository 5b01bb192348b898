"""Runs genv's own command on a private copy of the state, and takes the result over only if the guards allow it.

So a genv that crashes, is killed or runs out of disk costs nobody else anything.
"""

from __future__ import annotations

import copy
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence

from .._base.errors import Damaged, GpuFleetError
from .._base.files import os_errors_as_messages
from .._base.process import run_unchecked
from . import guards, release, site, state
from .folder import DEVICES, ENVS, opened
from .state import State

_PLACEHOLDER = "unavailable"
_ALWAYS_ALIVE = 1


class _Draft:
    """One run of genv. `withheld` GPUs look taken to it, and the `unusable` look more crowded than any other."""

    def __init__(
        self, arguments: Sequence[str], now: State, withheld: Sequence[int] = (), unusable: Sequence[int] = ()
    ) -> None:
        shown = _without_foreign_kernels(now)
        given = copy.deepcopy(shown)
        if withheld:
            given.activate(_PLACEHOLDER, 0, "root", _ALWAYS_ALIVE)
            given.attach(_PLACEHOLDER, list(withheld))
            for _ in given.environments:
                given.attach(_PLACEHOLDER, list(unusable))
        self.done, self.state = _run(arguments, given)
        if withheld:
            self.state.detach(_PLACEHOLDER)
            self.state.environments = [one for one in self.state.environments if one["eid"] != _PLACEHOLDER]
        guards.check_values(shown, self.state)
        guards.check_others(shown, self.state, os.getuid())
        for environment in self.state.environments:
            real = now.environment(environment["eid"])
            if real and real != shown.environment(real["eid"]):
                environment.update(pids=real["pids"], kernel_ids=real["kernel_ids"])
        self.gained = guards.newly_attached(now, self.state)
        self.indices = {index for indices in self.gained.values() for index in indices}


def _without_foreign_kernels(now: State) -> State:
    """genv would look for other users' Jupyter kernels in the caller's home, and drop their environments."""
    shown = copy.deepcopy(now)
    for environment in shown.environments:
        if environment["kernel_ids"] and environment["uid"] != os.getuid():
            environment.update(pids=[_ALWAYS_ALIVE], kernel_ids=[])
    return shown


def _run(arguments: Sequence[str], given: State) -> tuple[subprocess.CompletedProcess[str], State]:
    with os_errors_as_messages("write", Path("a private copy of genv's state")), tempfile.TemporaryDirectory() as name:
        for file, items in ((ENVS, given.environments), (DEVICES, given.devices)):
            if items is not None:
                Path(name, file).write_bytes(state.serialised(file, items))
        variables = {"GENV_TMPDIR": name, "PYTHONHOME": None, "PYTHONPATH": None}
        done = run_unchecked([release.program(site.HOME), *arguments], seconds=25, env=variables)
        with opened(Path(name)) as folder:
            if folder is None:
                raise GpuFleetError(f"{name} was removed while genv ran. Nothing was changed.")
            try:
                return done, State(state.records(folder, ENVS) or [], state.records(folder, DEVICES))
            except Damaged as error:
                raise GpuFleetError(f"genv could not write its state in {name}. Nothing was changed.") from error


def run_genv(arguments: Sequence[str], now: State, quota: site.Quota) -> subprocess.CompletedProcess[str]:
    """Changes `now` if genv succeeds."""
    draft = _Draft(arguments, now)
    if draft.gained:
        draft = _on_fit_gpus(draft, arguments, now)
    if draft.done.returncode == 0:
        for eid, indices in draft.gained.items():
            guards.check_quota(now, guards.own_environment(draft.state, eid)["uid"], indices, quota)
        now.guarded |= {one["eid"] for one in draft.state.environments if not now.environment(one["eid"])}
        now.environments, now.devices = draft.state.environments, draft.state.devices
    return draft.done


def _on_fit_gpus(draft: _Draft, arguments: Sequence[str], now: State) -> _Draft:
    """genv knows nothing of jobs, MIG or lost GPUs. If it chose such a GPU, it chooses again without them."""
    from . import boards  # Only a command that attaches pays for NVML.

    found = boards.read()
    boards.complete_list(now, found)
    obstacles = boards.withheld(found, now)
    withheld = sorted({index for indices in obstacles.values() for index in indices})
    if draft.indices.isdisjoint(withheld):
        return draft
    unusable = boards.unusable(found, withheld)
    draft = _Draft(arguments, now, withheld, unusable)
    if draft.done.returncode or draft.indices.intersection(unusable):
        obstacles = {"Attached": now.attached(), **obstacles}
        raise GpuFleetError(f"Too few GPUs are free, and none was attached.{boards.explained(obstacles)}")
    return draft
