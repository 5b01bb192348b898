"""Which GPUs go into one reset, by the rules in the manual of nvidia-smi."""

from __future__ import annotations

import contextlib
import shutil
from typing import Collection, NamedTuple, Sequence

from .._base import systemd
from .._base.errors import GpuFleetError
from .._base.sysfs import NVSWITCH_CLASS, has_nvidia_device
from .._health.checks import fabric
from .._nvml.gpu import Gpu, discover
from .._nvml.nvlinks import leads_to_switch, link_states
from .._nvml.session import NVML_ERRORS, NvmlOptions
from .._nvml.worker import with_nvml

_AMPERE, _HOPPER = 7, 9


class NoReset(GpuFleetError):
    """A reset cannot be had, or did not work."""


class Wiring(NamedTuple):
    uuid: str | None
    minor: int | None
    architecture: int = 0
    linked: bool = False
    on_switch: bool = False
    answers: bool = True


def groups(gpus: Sequence[Wiring], faulty: Collection[str | None], fabric_manager_runs: bool) -> list[list[Wiring]]:
    """The GPUs of each command. A fault that names no GPU takes them all. Raises NoReset."""
    if set(faulty) - {None, *(gpu.uuid for gpu in gpus)}:
        raise NoReset("the driver does not list the GPU, so it cannot be reset")
    found: list[list[Wiring]] = []
    for gpu in gpus:
        if (gpu.uuid in faulty or None in faulty) and not any(gpu in group for group in found):
            found.append(_group(gpu, gpus, fabric_manager_runs))
    if not found or not all(gpu.answers for group in found for gpu in group):
        raise NoReset("a GPU that does not answer cannot be reset")
    return found


def _group(gpu: Wiring, gpus: Sequence[Wiring], fabric_manager_runs: bool) -> list[Wiring]:
    if not gpu.on_switch:
        return [other for other in gpus if other.linked] if gpu.linked and gpu.architecture < _AMPERE else [gpu]
    if gpu.architecture >= _HOPPER or (gpu.architecture >= _AMPERE and fabric_manager_runs):
        return [gpu]
    if fabric_manager_runs:
        raise NoReset("before Ampere, a reset on NVSwitches takes a stop of fabric manager, which is left running")
    return list(gpus)


class Plan(NamedTuple):
    program: list[str]
    groups: list[list[Wiring]]
    # Only a reset that names no GPU takes the NVSwitches along.
    with_switches: bool


def plan(nvml_options: NvmlOptions, faulty: Collection[str | None], driver_root: str) -> Plan:
    """It only reads. Raises NoReset."""
    program = nvidia_smi(driver_root)
    if not shutil.which(program[0]):
        raise NoReset(f"{program[0]} is not on the node's PATH, and a reset needs it")
    try:
        gpus = with_nvml(nvml_options, lambda nvml: [_wiring(gpu) for gpu in discover(nvml)], isolate=True)
    except GpuFleetError as error:
        raise NoReset(f"the driver cannot reset a GPU: {error}") from error
    # The operator's driver container starts fabric manager wherever there are switches.
    runs = any(gpu.on_switch for gpu in gpus) and (bool(driver_root) or systemd.is_active(fabric.UNIT))
    found = groups(gpus, faulty, runs)
    return Plan(program, found, found == [gpus] and gpus[0].on_switch)


def nvidia_smi(driver_root: str) -> list[str]:
    return ["chroot", driver_root, "nvidia-smi"] if driver_root else ["nvidia-smi"]


def _wiring(gpu: Gpu) -> Wiring:
    if gpu.error:
        return Wiring(gpu.uuid, gpu.minor, answers=False)
    links: dict[int, bool] = {}
    with contextlib.suppress(*NVML_ERRORS):  # A GPU that waits for its reset may refuse. nvidia-smi checks too.
        links = link_states(gpu)
    # A link that is down, or is off under MIG, does not tell where it leads.
    on_switch = any(leads_to_switch(gpu, link) for link in links if links[link]) or has_nvidia_device(NVSWITCH_CLASS)
    return Wiring(gpu.uuid, gpu.minor, gpu.call_or_none("GetArchitecture") or 0, bool(links), on_switch)
