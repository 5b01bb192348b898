"""Attaches the best-connected free GPUs to an environment: all of them, or none."""

from __future__ import annotations

from typing import NamedTuple

from .._base.errors import GpuFleetError
from .._nvml.gpu import discover
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._topology import inputs, picking
from .._topology.discover import discover_topology
from .._topology.links import Topology
from . import boards, guards
from .site import Quota
from .state import State


class TooFew(GpuFleetError):
    """Enough GPUs may be free later."""


class Machine(NamedTuple):
    boards: list[boards.Board]
    topology: Topology | None


def survey(nvml_options: NvmlOptions) -> Machine:
    return with_nvml(nvml_options, _survey, isolate=True)


def _survey(nvml: Nvml) -> Machine:
    gpus = discover(nvml)
    return Machine([boards.board(gpu) for gpu in gpus], discover_topology(nvml, gpus))


def choose(machine: Machine, now: State, count: int, gpu_memory: str | None) -> list[int]:
    every = range(len(machine.boards))
    listed = [device["index"] for device in now.devices or []]
    obstacles = {
        "Attached": now.occupied(gpu_memory),
        **boards.withheld(machine.boards, now),
        "Not in genv's list": [index for index in every if index not in listed],
    }
    free = [index for index in every if not any(index in each for each in obstacles.values())]
    if len(free) < count:
        text = (
            f"Too few GPUs are free: {len(free)} of {len(every)}, and {count} asked for.{boards.explained(obstacles)}"
        )
        raise (TooFew if count <= len(every) else GpuFleetError)(text)
    if machine.topology is None:
        return free[:count]
    taken = [gpu["index"] for gpu in machine.topology["gpus"] if gpu["index"] not in free]
    return picking.pick(inputs.load(machine.topology, taken), count) or free[:count]


def attach_best(machine: Machine, now: State, eid: str, count: int, quota: Quota) -> list[int]:
    own = guards.own_environment(now, eid)
    held = now.attached(eid)
    if len(held) == count:
        return held
    if held:
        raise GpuFleetError(
            f"This environment already has the GPUs {', '.join(map(str, held))}. Run `genv detach` first."
        )
    boards.complete_list(now, machine.boards)
    chosen = choose(machine, now, count, own["config"]["gpu_memory"])
    guards.check_quota(now, own["uid"], chosen, quota)
    now.attach(eid, chosen)
    return chosen
