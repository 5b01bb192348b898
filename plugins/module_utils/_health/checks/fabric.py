"""The NVSwitch fabric. Until a GPU has joined it, every CUDA program fails with error 802."""

from __future__ import annotations

import contextlib
import shutil
import time
from typing import TYPE_CHECKING, Iterator, NamedTuple

from ..._base.errors import Unsupported
from ..._base.polling import poll
from ..._base.sysfs import GPU_CLASS, NVSWITCH_CLASS, has_nvidia_device
from ..._nvml.session import INVALID_ARGUMENT, NVML_ERRORS, UNKNOWN_STRUCTURE, NvmlError
from ..check import CannotTell, Check, Problem
from ..findings import FAIL, NONE, RESET, WARN
from .nvlink import on_a_switch

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node

UNIT = "nvidia-fabricmanager.service"
_NOT_STARTED, _IN_PROGRESS, _COMPLETED = 1, 2, 3
_UNHEALTHY, _LIMITED = 2, 3
_STRUCTURES = ("c_nvmlGpuFabricInfo_v3_t", "c_nvmlGpuFabricInfoV_t")  # The second is version 2.
# Each condition has two bits of the health mask, which are 1 where it holds.
_CONDITIONS = {0: "its bandwidth is degraded", 2: "a route is being recovered", 4: "a route is unhealthy"}
_ROUTE_UNHEALTHY, _MISCONFIGURED = 4, 8
_JOIN_SECONDS = 0.5


class _Membership(NamedTuple):
    state: int
    status: int
    mask: int
    summary: int

    @property
    def joining(self) -> bool:
        return self.state in (_NOT_STARTED, _IN_PROGRESS)


def _membership(gpu: Gpu) -> _Membership:
    for structure in _STRUCTURES:
        try:
            info = gpu.call_into("GetGpuFabricInfoV", structure)
            break
        except Unsupported:
            continue
        except NvmlError as error:
            if error.code not in (UNKNOWN_STRUCTURE, INVALID_ARGUMENT):
                raise
    else:
        info = gpu.call_into("GetGpuFabricInfo", "c_nvmlGpuFabricInfo_t")
    return _Membership(info.state, info.status, getattr(info, "healthMask", 0), getattr(info, "healthSummary", 0))


def membership(node: Node, gpu: Gpu) -> Iterator[Problem]:
    fabric = node.once(_membership, gpu)
    # Without persistence mode, our own session may have started the GPU a moment ago.
    if fabric.joining and not gpu.call_or_none("GetPersistenceMode"):
        fabric = poll(lambda: _membership(gpu), lambda seen: not seen.joining, _JOIN_SECONDS)
    seconds, grace = _joining_for(node, gpu, fabric.joining), node.options.grace_period
    hint = "See that the fabric manager runs."
    if fabric.joining and seconds < grace:
        text = f"it has not joined the NVSwitch fabric yet, and fails after {grace} s. {hint}"
        yield Problem(WARN, NONE, text, starting=True)
    elif fabric.joining:
        yield Problem(FAIL, RESET, f"it has not joined the NVSwitch fabric within {grace} s. {hint}")
    elif fabric.state != _COMPLETED:
        raise CannotTell("the GPU is in no NVSwitch fabric")
    elif fabric.status:
        yield Problem(FAIL, RESET, f"it failed to join the NVSwitch fabric (NVML error {fabric.status}).")
    else:
        yield from _health(fabric)


def _joining_for(node: Node, gpu: Gpu, joining: bool) -> float:
    """A GPU that had joined and starts over was reset, which begins its grace period anew."""
    notes, key = node.observations.notes, f"fabric {gpu.uuid}"
    if not joining:
        notes[key] = "joined"
    elif notes.get(key) == "joined":
        notes[key] = time.monotonic()
    since = notes.get(key)
    return min(node.seconds_since_start, time.monotonic() - since if isinstance(since, float) else float("inf"))


def _health(fabric: _Membership) -> Iterator[Problem]:
    conditions = [text for shift, text in _CONDITIONS.items() if fabric.mask >> shift & 3 == 1]
    if fabric.mask >> _MISCONFIGURED & 0xF > 1:
        conditions.append("its configuration is incorrect")
    detail = f": {', '.join(conditions)}." if conditions else "."
    # Drivers before 580 give no summary.
    if fabric.summary == _UNHEALTHY or (not fabric.summary and fabric.mask >> _ROUTE_UNHEALTHY & 3 == 1):
        yield Problem(FAIL, RESET, f"the driver calls its fabric unhealthy{detail}")
    elif fabric.summary == _LIMITED or (not fabric.summary and conditions):
        yield Problem(WARN, NONE, f"its fabric has limited capacity{detail}")


def fabric_manager(node: Node) -> Iterator[Problem]:
    # Many images enable the unit on every machine, and it fails at once where there is no NVSwitch.
    if not any(_in_a_fabric(node, gpu) for gpu in node.gpus if not gpu.error) and not has_nvidia_device(NVSWITCH_CLASS):
        return
    from ..._base import systemd  # Only a node with NVSwitches pays for this import.

    state = systemd.active_state(UNIT) if shutil.which("systemctl") else ""
    if state in ("", "active", "reloading") or not systemd.is_enabled(UNIT):
        return
    has_run = systemd.show(UNIT, "ActiveEnterTimestampMonotonic") not in ("", "0")
    if not has_run and has_nvidia_device(GPU_CLASS) and not has_nvidia_device(NVSWITCH_CLASS):
        raise CannotTell(f"{UNIT} has not run, and the switches are outside this machine or its PCI bus")
    text = f"{UNIT} is enabled, and is {state}. Read journalctl -u {UNIT}."
    changed = systemd.show(UNIT, "StateChangeTimestampMonotonic")
    seconds = node.seconds_since_start
    if state in ("activating", "deactivating") and changed.isdigit():
        seconds = min(seconds, time.monotonic() - int(changed) / 1e6)
    starting = state != "failed" and seconds < node.options.grace_period
    yield Problem(WARN if starting else FAIL, NONE, text, starting=starting)


def _in_a_fabric(node: Node, gpu: Gpu) -> bool:
    with contextlib.suppress(*NVML_ERRORS):  # The GPU's own check reports it.
        if node.once(_membership, gpu).state:
            return True
    return on_a_switch(node, gpu)


CHECKS = (Check("fabric", on_gpu=[membership], on_node=[fabric_manager], needs_driver=False),)
