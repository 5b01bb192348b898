"""nvidia-smi --gpu-reset, by the rules in its manual. NVML has no such call, so this works on the model itself."""

from __future__ import annotations

from gpusim.boards import AMPERE
from gpusim.errors import Status
from gpusim.library.topology import linked_gpus, on_switch
from gpusim.machine import Machine
from gpusim.model import Gpu

from .readings import Refusal

_NO_PERMISSION, _NOT_SUPPORTED, _LOST, _OTHER = 4, 3, 15, 255


def reset(indices: list[int]) -> list[str]:
    """All of them or none. This process must have ended its own NVML session."""
    machine = Machine()
    with machine.edit() as node:
        try:
            node.need_root()
        except Status:
            raise Refusal("Insufficient Permissions", _NO_PERMISSION) from None
        gpus = [node.gpus[index] for index in indices]
        for gpu in gpus:
            machine.log_write("GpuReset", gpu.index)
        for gpu in gpus:
            _check(machine, gpu, set(indices))
        for gpu in gpus:
            gpu.reset()
            gpu["ecc"]["current"] = gpu["ecc"]["pending"]
            node.cure("reset", gpu)
        machine.raise_xids(node, indices)
    return [*(f"GPU {gpu.bus_id} was successfully reset." for gpu in gpus), "All done."]


def _check(machine: Machine, gpu: Gpu, chosen: set[int]) -> None:
    def refuse(why: str, status: int) -> Refusal:
        return Refusal(f"The following GPUs could not be reset:\n  GPU {gpu.bus_id}: {why}", status)

    node = gpu.node
    if node.fault("lost", gpu) or node.fault("dropped", gpu):
        raise refuse("GPU is lost", _LOST)
    if not _goes_with(gpu) <= chosen:
        raise refuse("Not Supported", _NOT_SUPPORTED)
    if gpu["persistence"] or machine.has_clients(gpu) or node.fault("held", gpu):
        raise refuse("In use by another client", _OTHER)


def _goes_with(gpu: Gpu) -> set[int]:
    """The reading fabric_manager says whether that daemon runs, which lets an Ampere on a switch be reset alone."""
    architecture = gpu.board.architecture
    if not on_switch(gpu):
        return linked_gpus(gpu) if architecture < AMPERE else set()
    alone = architecture > AMPERE or (architecture == AMPERE and gpu.reading("fabric_manager", False))
    return set() if alone else {other.index for other in gpu.node.gpus if on_switch(other)}
