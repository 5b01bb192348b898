"""Attaches the best-connected free GPUs to the caller's environment. genv itself makes each attachment."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import GpuFleetError
from .._gpu import Gpu, discover
from .._nvml import Nvml
from .._program import run_program
from .._topology import inputs, picking
from .._topology.discover import discover_topology
from . import state


@dataclass
class Machine:
    """What NVML knows and genv does not."""

    count: int
    topology: dict[str, Any] | None
    busy: list[int]
    unusable: list[int]


def survey(nvml: Nvml) -> Machine:
    gpus = discover(nvml)
    usable = [gpu for gpu in gpus if not gpu.error and not gpu.mig_enabled()]
    return Machine(
        count=len(gpus),
        topology=discover_topology(nvml, gpus),
        busy=[gpu.index for gpu in usable if _has_jobs(gpu)],
        unusable=[gpu.index for gpu in gpus if gpu not in usable],
    )


def _has_jobs(gpu: Gpu) -> bool:
    return bool(gpu.maybe("GetComputeRunningProcesses"))


def choose(machine: Machine, now: state.State, count: int, gpu_memory: str | None) -> list[int]:
    listed = range(machine.count) if now.devices is None else [device["index"] for device in now.devices]
    obstacles = {
        "Attached": now.occupied(gpu_memory),
        # genv frees a GPU when its shell ends, although the shell's jobs may live on.
        "Running a job outside genv": [index for index in machine.busy if index not in now.attached()],
        "Lost or in MIG mode": machine.unusable,
        "Not in genv's list": [index for index in range(machine.count) if index not in listed],
    }
    free = [index for index in range(machine.count) if not any(index in each for each in obstacles.values())]
    if len(free) < count:
        reasons = "".join(f" {why}: {_listed(each)}." for why, each in obstacles.items() if each)
        raise GpuFleetError(f"Too few GPUs are free: {len(free)} of {machine.count}, and {count} asked for.{reasons}")
    if machine.topology is None:
        return free[:count]
    taken = [gpu["index"] for gpu in machine.topology["gpus"] if gpu["index"] not in free]
    return picking.pick(inputs.load(machine.topology, taken), count) or free[:count]


def _listed(indices: list[int]) -> str:
    return ", ".join(map(str, indices))


def attach_best(machine: Machine, tmpdir: Path, eid: str, count: int) -> list[int]:
    """All of the GPUs or none. If somebody else takes one of them first, it chooses again."""
    failed: tuple[list[int], GpuFleetError] | None = None
    for _ in range(machine.count + 1):
        now = state.read(tmpdir)
        own = next((environment for environment in now.environments if environment["eid"] == eid), None)
        if own is None:
            raise GpuFleetError(f"The environment {eid} has ended. Run `genv deactivate`, and pick again.")
        held = now.attached(eid)
        if len(held) == count:
            return held
        if held:
            raise GpuFleetError(f"This environment already has the GPUs {_listed(held)}. Run `genv detach` first.")
        chosen = choose(machine, now, count, own["config"]["gpu_memory"])
        if failed and failed[0] == chosen:
            break
        try:
            _attach(chosen)
        except GpuFleetError as error:
            failed = chosen, error
        else:
            return chosen
    raise GpuFleetError(f"No GPU was attached. {failed[1] if failed else ''}")


def _attach(indices: list[int]) -> None:
    try:
        for index in indices:
            run_program(["genv", "attach", "--index", index])
    except BaseException:
        with contextlib.suppress(GpuFleetError):
            run_program(["genv", "detach"])
        raise
