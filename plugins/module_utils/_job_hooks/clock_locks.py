"""Locks the clocks of a job's own GPUs, and unlocks them. The caller holds the writers' lock."""

from __future__ import annotations

import contextlib
from typing import Any, Mapping

from .._base.errors import GpuFleetError, Invalid, Unsupported
from .._nvml.gpu import Gpu, discover
from .._nvml.session import Nvml
from .._policy import holds
from .._policy.settings.table import BY_KEY, PERSISTENCE_MODE
from . import allocation, clock_policy
from .settings import clock_lock

LOCKED = BY_KEY["locked_gpu_clocks"]


def hold_name(job: str) -> str:
    return f"gpufreq-{job}"


def lock(nvml: Nvml, job: str, clocks: tuple[int, int]) -> list[str]:
    """The UUIDs. Invalid and Unsupported come before any write. After another error, the record says what to undo."""
    own = allocation.own_gpus(nvml)
    for one in own:
        _check(one, clocks)
    before = {
        str(gpu.uuid): {"index": index, "lock": LOCKED.read(gpu), "persistent": PERSISTENCE_MODE.read(gpu)}
        for gpu, index, _ in own
    }
    # Both are stored before the first write, so that the epilog can undo a prolog that died halfway.
    clock_lock(job).save({"clocks": list(clocks), "gpus": before})
    held = [LOCKED]
    if not all(state["persistent"] for state in before.values()):
        held.append(PERSISTENCE_MODE)
    holds.hold(hold_name(job), before, (one.key for one in held), f"Slurm job {job} has locked them")
    for gpu, _, _ in own:
        try:
            # Without persistence the driver would forget the lock as soon as we leave.
            PERSISTENCE_MODE.ensure(gpu, True)
            LOCKED.set(gpu, clocks)
        except GpuFleetError as error:
            raise GpuFleetError(f"{gpu.label}: {error}") from error
    return list(before)


def _check(own: allocation.OwnGpu, clocks: tuple[int, int]) -> None:
    gpu = own.gpu
    if gpu.error:
        raise GpuFleetError(f"{gpu.label} {gpu.error}")
    if own.shared:
        raise Invalid(f"{gpu.label} is set up for shards, MPS or MIG, so its clock is also that of other jobs.")
    try:
        LOCKED.resolve(clocks, LOCKED.observe(gpu))
    except (Invalid, Unsupported) as error:
        raise type(error)(f"{gpu.label}: {error}") from error


def unlock(nvml: Nvml, before: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Gives each GPU the policy's lock, or else the one that it had. Returns what went wrong, by UUID."""
    gpus = {gpu.uuid: gpu for gpu in discover(nvml) if not gpu.error}
    failures = {}
    for uuid, state in before.items():
        try:
            if uuid in gpus:
                _unlock(gpus[uuid], state)
            else:
                failures[uuid] = f"{uuid} is lost"
        except GpuFleetError as error:
            failures[uuid] = f"GPU {state['index']} ({uuid}): {error}"
    return failures


def _unlock(gpu: Gpu, state: Mapping[str, Any]) -> None:
    wanted = {LOCKED: state["lock"] and tuple(state["lock"]), PERSISTENCE_MODE: state["persistent"]}
    # The policy may have changed during the job. One that cannot be used must not keep the job's lock in place.
    with contextlib.suppress(GpuFleetError):
        wanted.update(clock_policy.targets(clock_policy.stored_policy(), gpu, state["index"], list(wanted)))
    # Where the job's lock was never set, the driver may refuse this write as it did that one.
    if wanted[LOCKED] or LOCKED.read(gpu):
        LOCKED.set(gpu, wanted[LOCKED])
    PERSISTENCE_MODE.ensure(gpu, wanted[PERSISTENCE_MODE])
