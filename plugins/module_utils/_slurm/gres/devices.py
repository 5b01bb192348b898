"""What Slurm should schedule on a node, from the result of gpu_facts: whole GPUs and MIG devices, in NVML order."""

from __future__ import annotations

import collections
import fnmatch
from typing import Any, Mapping, NamedTuple, Sequence

from ..._base.errors import GpuFleetError, Invalid
from ..._base.values import quoted
from .choices import Choices
from .cores import cores
from .numbering import detected_name

SHARING = ("shard", "mps")
NAMES = ("gpu", *SHARING)


class Device(NamedTuple):
    """`detected` is the name that AutoDetect gives it, and `type` the one that jobs ask for."""

    type: str
    detected: str
    files: tuple[str, ...]
    cores: str | None
    links: str | None

    @property
    def is_mig(self) -> bool:
        return len(self.files) > 1


class Place(NamedTuple):
    """What is known of the node beside its facts: slurm.conf's sockets, and the driver's table of MIG minors."""

    sockets: int | None = None
    cores_per_socket: int | None = None
    mig_minors: Mapping[str, int] | None = None


def listed(facts: Any) -> list[Mapping[str, Any]]:
    """The node's GPUs, sick ones too."""
    gpus = facts.get("gpus") if isinstance(facts, Mapping) else None
    if not isinstance(gpus, (list, tuple)) or not all(isinstance(gpu, Mapping) and "index" in gpu for gpu in gpus):
        raise Invalid(f"{quoted(facts)} is not the result of gpu_facts. Give ansible_facts.gpufleet.")
    return sorted(gpus, key=lambda gpu: gpu["index"])


def cards(facts: Any) -> list[Mapping[str, Any]]:
    """The node's GPUs, all of which must be well: a line that is left out would renumber the others."""
    gpus = listed(facts)
    problem = facts.get("error") or next((gpu["error"] for gpu in gpus if gpu.get("error")), None)
    if problem:
        raise GpuFleetError(f"{str(problem).rstrip('.')}. Slurm's gres are only written from healthy GPUs.")
    for gpu in gpus:
        if not isinstance(gpu.get("minor"), int):
            raise GpuFleetError(f"The driver tells no minor number for GPU {gpu['index']}, so its File= is unknown.")
    return gpus


def from_facts(facts: Any, choices: Choices, place: Place, mig_names: Mapping[str, str] | None = None) -> list[Device]:
    """`mig_names` is for AutoDetect: what it calls each MIG device, by its files."""
    gpus = cards(facts)
    topology = facts.get("topology") or {}
    affinity = {gpu["index"]: gpu.get("cpu_affinity") for gpu in topology.get("gpus") or ()}
    matrix = topology.get("links") or ()
    # Links= has a column for each device, and MIG devices have no links.
    linked = choices.links and len(matrix) == len(gpus) and not any(map(_is_split, gpus))
    devices = []
    for position, gpu in enumerate(gpus):
        near = cores(affinity.get(gpu["index"]), facts.get("cpu"), *place[:2]) if choices.cores else None
        detected, alias = _names(gpu, choices.types)
        file = f"/dev/nvidia{gpu['minor']}"
        if not _is_split(gpu):
            links = ",".join(map(_link_count, matrix[position])) if linked else None
            devices.append(Device(detected if alias is None else alias, detected, (file,), near, links))
        for part in gpu.get("mig_devices") or ():
            files = (file, *_capabilities(gpu["minor"], part, place))
            devices.append(Device(*_mig_names(part, detected, alias, files, mig_names), files, near, None))
    if len({bool(device.type) for device in devices}) > 1:
        raise Invalid("The aliases leave some GPUs with a type and some without, which Slurm refuses. Cover them all.")
    return devices


def _is_split(gpu: Mapping[str, Any]) -> bool:
    return bool(gpu.get("mig_devices") or (gpu.get("settings") or {}).get("mig"))


def _names(gpu: Mapping[str, Any], aliases: Mapping[str, str]) -> tuple[str, str | None]:
    """The type by Slurm's rule, and the first alias whose pattern matches that or the product name."""
    name = str(gpu.get("name") or "").strip().lower()
    detected = detected_name(name)
    for pattern, alias in aliases.items():
        if any(fnmatch.fnmatchcase(text, pattern.lower()) for text in (name, detected)):
            return detected, alias
    if not detected:
        raise GpuFleetError(f"The driver tells no name for GPU {gpu['index']}. Give it a type with the pattern '*'.")
    return detected, None


def _mig_names(
    part: Mapping[str, Any], card: str, alias: str | None, files: Sequence[str], known: Mapping[str, str] | None
) -> tuple[str, str]:
    """A MIG device's type and detected name. Slurm 22.05 works the size out itself, and may say 3g.39gb."""
    if not part.get("profile"):
        raise GpuFleetError(f"The driver tells no profile for the MIG device {part.get('uuid')}.")
    name = (known or {}).get(",".join(files), f"{card.partition('-')[0]}_{part['profile']}")
    profile = name.rpartition("_")[2]
    kind = name if alias is None else alias and f"{alias}_{profile}"
    # AutoDetect only accepts a part of the name that it finds.
    return (kind if known is None or kind.lower() in name else profile), name


def _link_count(cell: str) -> str:
    return "-1" if cell == "X" else cell[2:] if cell.startswith("NV") else "0"


def _capabilities(minor: int, part: Mapping[str, Any], place: Place) -> list[str]:
    instance, compute = part["gpu_instance_id"], part["compute_instance_id"]
    # The driver's table starts at 3, with 15 instances to a GPU and 8 compute instances to each.
    usual = 3 + (minor * 15 + instance) * 9
    paths = {
        f"gpu{minor}/gi{instance}/access": usual,
        f"gpu{minor}/gi{instance}/ci{compute}/access": usual + 1 + compute,
    }
    return [f"/dev/nvidia-caps/nvidia-cap{(place.mig_minors or {}).get(path, cap)}" for path, cap in paths.items()]


def by_type(devices: Sequence[Device]) -> list[Device]:
    """The order in which Slurm numbers written lines for CUDA_VISIBLE_DEVICES."""
    order = list(dict.fromkeys(device.type for device in devices))
    return sorted(devices, key=lambda device: order.index(device.type))


def shares(devices: Sequence[Device], choices: Choices) -> dict[str, int]:
    """The node's total of shard and mps, for those that the admin has set."""
    each = zip(SHARING, (choices.shards_per_gpu, choices.mps_per_gpu))
    return {name: amount * len(devices) for name, amount in each if amount is not None}


def gres_value(devices: Sequence[Device], totals: Mapping[str, int]) -> str:
    """The desired value of Gres= in slurm.conf. It has a count of 0 for what is to go."""
    amounts = collections.Counter(f"gpu:{device.type}".rstrip(":") for device in devices) or {"gpu": 0}
    return ",".join(f"{name}:{amount}" for name, amount in {**amounts, **totals}.items())


def conf_lines(devices: Sequence[Device], choices: Choices, autodetect: str | None = None) -> list[str]:
    """The node's lines in gres.conf, without NodeName=."""
    lines = [f"AutoDetect={autodetect}"] if autodetect else []
    for device in () if autodetect else devices:
        pairs = {
            "Name": "gpu",
            "Type": device.type,
            "MultipleFiles" if device.is_mig else "File": ",".join(device.files),
            "Cores": device.cores,
            "Links": device.links,
            "Flags": choices.flags,
        }
        lines.append(" ".join(f"{key}={value}" for key, value in pairs.items() if value))
    return lines + [f"Name={name} Count={total}" for name, total in shares(devices, choices).items() if total]
