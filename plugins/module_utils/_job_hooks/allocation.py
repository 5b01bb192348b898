"""Which GPUs the job has. SLURM_JOB_GPUS has places in Slurm's own list, which are neither indices nor minors."""

from __future__ import annotations

import os
from typing import NamedTuple

from .._base.errors import GpuFleetError
from .._base.values import quoted
from .._nvml.gpu import Gpu, discover
from .._nvml.session import Nvml
from .._slurm.gres.numbering import Card, Offer, used_by_jobs
from . import cgroup, offer


class OwnGpu(NamedTuple):
    """`index` is the one that the GPU has outside the job. A `shared` board is set up for shards, MPS or MIG."""

    gpu: Gpu
    index: int | None  # type: ignore[assignment]
    shared: bool


def has_gpus() -> bool:
    return bool(os.environ.get("SLURM_JOB_GPUS"))


def is_fenced() -> bool:
    """Whether this process is in the job's cgroup, and so sees the job's GPUs alone."""
    return cgroup.open_gpus() is not None


def may_lack_gpus() -> bool:
    """Of a job that has GPUs of several types on this node, Slurm tells the hooks those of one type alone."""
    return not is_fenced() and len({kind for kind, _ in offer.load().devices}) > 1


def own_gpus(nvml: Nvml) -> list[OwnGpu]:
    """The job's boards, each once. Raises GpuFleetError where it cannot tell them for sure."""
    if not has_gpus():
        return []
    gpus, offered, fenced = discover(nvml), offer.load(), is_fenced()
    own = [gpu for gpu in gpus if not gpu.denied] if fenced else _named(gpus, offered)
    return [
        OwnGpu(
            gpu,
            cgroup.index_outside(gpu.pci_bus_id) if fenced else gpu.index,
            offered.shared is None or gpu.minor in offered.shared or (not gpu.error and gpu.mig_enabled()),
        )
        for gpu in own
    ]


def _named(gpus: list[Gpu], offered: Offer) -> list[Gpu]:
    numbers = os.environ["SLURM_JOB_GPUS"].split(",")
    # Where Slurm knows a device's UUID, that stands here in place of its number.
    names = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    parts = {gpu: _mig_uuids(gpu) for gpu in gpus}
    by_uuid = {uuid: gpu for gpu in gpus for uuid in (gpu.uuid, *parts[gpu])}
    cards = [Card(gpu.index, gpu.minor, gpu.name or "", len(parts[gpu]) or None) for gpu in gpus]
    by_number = {str(number): gpus[card.position] for number, card in enumerate(used_by_jobs(offered, cards)) if card}
    found = []
    for number, name in zip(numbers, names if len(names) == len(numbers) else numbers):
        gpu = by_uuid.get(name) if name.startswith(("GPU-", "MIG-")) else by_number.get(number)
        if gpu is None:
            raise GpuFleetError(
                f"The job has Slurm's GPU {quoted(name)}, and gres.conf and the driver do not tell which card that is."
            )
        found.append(gpu)
    return [gpu for gpu in gpus if gpu in found]


def _mig_uuids(gpu: Gpu) -> list[str]:
    if gpu.error or not gpu.mig_enabled():
        return []
    handles = (gpu.call_or_none("GetMigDeviceHandleByIndex", at) for at in range(gpu.call("GetMaxMigDeviceCount")))
    return [gpu.call_on_part("nvmlDeviceGetUUID", handle) for handle in handles if handle]
