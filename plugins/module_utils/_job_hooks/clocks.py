"""Lends a node's application clocks to a job, and takes them back. The caller holds the writers' lock."""

from __future__ import annotations

import contextlib
from typing import Any

from .._base.errors import GpuFleetError, Unsupported
from .._nvml.gpu import Gpu, discover
from .._nvml.session import Nvml
from .._policy import holds
from .._policy.settings.base import Setting
from .._policy.settings.clocks import DefaultPair, Pair
from .._policy.settings.table import BY_KEY, PERSISTENCE_MODE, RESTRICTIONS
from .settings import NVGPUFREQ, SAVED_CLOCKS

CLOCKS = BY_KEY["application_clocks"]
RESTRICTION = RESTRICTIONS["application_clocks"]


def lift(nvml: Nvml, job: str) -> tuple[list[str], list[str]]:
    """The UUIDs of the GPUs whose clocks anyone may now set, and why the others' not."""
    before: dict[Gpu, dict[str, Any]] = {}
    warnings: list[str] = []
    for gpu in discover(nvml):
        try:
            before[gpu] = _snapshot(gpu)
        except GpuFleetError as error:
            warnings.append(_cannot(gpu, error))
    if not before:
        return [], warnings

    # Both are stored before the first write, so that the epilog can undo a prolog that died halfway.
    SAVED_CLOCKS.save({"job": job, "gpus": {gpu.uuid: state for gpu, state in before.items()}})
    held = [CLOCKS, RESTRICTION]
    if not all(state["persistent"] for state in before.values()):
        held.append(PERSISTENCE_MODE)
    holds.hold(NVGPUFREQ, (str(gpu.uuid) for gpu in before), (one.key for one in held), f"Slurm job {job} has them")

    lifted = []
    for gpu, state in before.items():
        try:
            # Without persistence the driver would forget the lifted restriction as soon as we leave.
            PERSISTENCE_MODE.ensure(gpu, True)
            _try_clocks(gpu, _clocks(state))
            RESTRICTION.ensure(gpu, False)
            lifted.append(str(gpu.uuid))
        except GpuFleetError as error:
            warnings.append(_cannot(gpu, error))
    return lifted, warnings


def restore(nvml: Nvml, before: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Puts back all that it can. Returns what went wrong, by UUID."""
    gpus = {gpu.uuid: gpu for gpu in discover(nvml)}
    failures: dict[str, str] = {}
    for uuid, state in before.items():
        gpu = gpus.get(uuid)
        if gpu is None or gpu.error:
            failures[uuid] = f"{uuid} is lost"
            continue
        # The restriction comes first, so that what is left of the job cannot set the clocks again.
        targets: list[tuple[Setting[Any], Any]] = [
            (RESTRICTION, state["restricted"]),
            (CLOCKS, _clocks(state)),
            (PERSISTENCE_MODE, state["persistent"]),
        ]
        for setting, value in targets:
            try:
                if isinstance(value, DefaultPair):
                    # Clocks that were set to their default value read as if reset, but keep the board from boosting.
                    with contextlib.suppress(Unsupported):
                        setting.write(gpu, value)
                setting.ensure(gpu, value)
            except GpuFleetError as error:
                failures.setdefault(uuid, f"GPU {gpu.index} {setting.name}: {error}")
    return failures


def _snapshot(gpu: Gpu) -> dict[str, Any]:
    if gpu.error:
        raise GpuFleetError(f"it {gpu.error}")
    clocks = CLOCKS.read(gpu)
    return {
        "restricted": RESTRICTION.read(gpu),
        "clocks": list(clocks),
        "default": isinstance(clocks, DefaultPair),
        "persistent": PERSISTENCE_MODE.read(gpu),
    }


def _clocks(state: dict[str, Any]) -> Pair:
    return (DefaultPair if state["default"] else Pair)(*state["clocks"])


def _try_clocks(gpu: Gpu, current: Pair) -> None:
    """Only a write shows a driver that refuses application clocks, or accepts and ignores them."""
    others = [clock for clock in gpu.call("GetSupportedGraphicsClocks", current.memory) if clock != current.graphics]
    if others:
        CLOCKS.ensure(gpu, Pair(current.memory, min(others, key=lambda clock: abs(clock - current.graphics))))
        CLOCKS.ensure(gpu, current)


def _cannot(gpu: Gpu, error: GpuFleetError) -> str:
    what = "has no application clocks to offer" if isinstance(error, Unsupported) else "stays as it is"
    return f"{gpu.label} {what}: {str(error).rstrip('.')}."
