"""The NVLink check. An unused link reads just as a broken one, so a GPU is compared with the others of its model."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Iterator

from .._cpu import cpu_list
from .._errors import GpuFleetError
from .._gpu import Gpu
from .._topology.nvlinks import leads_to_switch, link_states
from .options import Options
from .verdict import FAIL, NONE, RESET, WARN, CannotTell, Problem

_FABRIC_STARTING = (1, 2)
_FABRIC_COMPLETED = 3


class NvLinks:
    """The check for the GPUs of one node. It reads each one's links once."""

    def __init__(self, gpus: list[Gpu]) -> None:
        self._gpus = [gpu for gpu in gpus if not gpu.error]
        self._states: dict[Gpu, dict[int, bool]] = {}
        self._best: dict[str | None, tuple[int, bool]] = {}

    def __call__(self, gpu: Gpu, options: Options) -> Iterator[Problem]:
        if gpu.mig_enabled():
            raise CannotTell("MIG turns NVLink off")
        states = self._read(gpu)
        if not states:
            raise CannotTell("the board has no NVLink")
        down = [link for link, up in states.items() if not up]
        count = len(states) - len(down)
        said = f"{count} of {len(states)} NVLinks are up" + (f" (down: {cpu_list(down)})" if down else "")
        if count:
            yield from _fabric(gpu)
        if options.min_nvlinks is not None:
            if count < options.min_nvlinks:
                yield Problem(FAIL, RESET, f"{said}, below min_nvlinks {options.min_nvlinks}.")
        elif down:
            best, switched = self._best_of(gpu.name)
            # Behind an NVSwitch all GPUs are wired alike. Half a mesh is not, nor is a card without a bridge.
            if count < best and (switched or (count and best == len(states))):
                yield Problem(FAIL if switched else WARN, RESET, f"{said}, while another GPU of its model has {best}.")
            elif switched:
                yield Problem(WARN, RESET, f"{said}. Set min_nvlinks if the node is built that way.")
            elif not count:
                raise CannotTell("no link is up, as on a card without a bridge; set min_nvlinks to require some")

    def _read(self, gpu: Gpu) -> dict[int, bool]:
        if gpu not in self._states:
            self._states[gpu] = link_states(gpu)
        return self._states[gpu]

    def _best_of(self, model: str | None) -> tuple[int, bool]:
        """The most live links on a GPU of a model, and whether they lead to an NVSwitch."""
        if model not in self._best:
            found = [(0, False)]
            for gpu in (gpu for gpu in self._gpus if gpu.name == model):
                with contextlib.suppress(GpuFleetError):  # That GPU's own check reports it.
                    live = [link for link, up in self._read(gpu).items() if up]
                    found.append((len(live), bool(live) and leads_to_switch(gpu, live[0])))
            self._best[model] = max(found)
        return self._best[model]


def _fabric(gpu: Gpu) -> Iterator[Problem]:
    record = getattr(gpu.nvml.binding, "c_nvmlGpuFabricInfo_t", None)
    if record is None:
        return
    fabric = record()
    gpu.maybe("GetGpuFabricInfo", ctypes.byref(fabric))
    if fabric.state in _FABRIC_STARTING:
        # Every node passes through this at boot, when slurmd runs its first check.
        yield Problem(WARN, NONE, "it has not joined the NVSwitch fabric yet. See that nvidia-fabricmanager runs.")
    elif fabric.state == _FABRIC_COMPLETED and fabric.status:
        yield Problem(FAIL, RESET, f"it failed to join the NVSwitch fabric (NVML error {fabric.status}).")
