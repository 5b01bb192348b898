"""The cards that Slurm does not get: those that the admin names, or else those that the site has left out."""

from __future__ import annotations

from typing import Any, Collection, Mapping, Sequence

from ..._base.errors import GpuFleetError
from ..conf import gres_conf
from ..local_node import LocalNode
from .numbering import Card, numbered

Gpus = Sequence[Mapping[str, Any]]


def left_out(node: LocalNode, gpus: Gpus) -> set[int]:
    """The indices of the cards that the node's present configuration does without."""
    marks = [mark for mark in map(gres_conf.mark_of, node.gpu_lines) if mark]
    if marks:
        return {gpu["index"] for gpu in gpus if gpu.get("pci_bus_id") in marks[0].without}
    offer = node.offer
    if not offer.devices or len(offer.devices) >= sum(len(gpu.get("mig_devices") or [gpu]) for gpu in gpus):
        return set()
    offered = numbered(offer, [_card(gpu) for gpu in gpus])
    if None in offered:
        raise GpuFleetError(
            f"{node.name} has {len(gpus)} GPUs, slurm.conf offers {len(offered)}, and Slurm's files do not tell which. "
            "Name the others in slurm_gres_exclude, or set it to [] to give Slurm all of them."
        )
    return {gpu["index"] for gpu in gpus} - {card.position for card in offered if card}


def _card(gpu: Mapping[str, Any]) -> Card:
    return Card(gpu["index"], gpu.get("minor"), gpu.get("name") or "", len(gpu.get("mig_devices") or ()) or None)


def without(facts: Mapping[str, Any], excluded: Collection[int]) -> Mapping[str, Any]:
    """The facts of a node that lacks these cards."""
    if not excluded:
        return facts
    gpus = sorted(facts["gpus"], key=lambda gpu: gpu["index"])
    kept = [position for position, gpu in enumerate(gpus) if gpu["index"] not in excluded]
    topology = facts.get("topology") or {}
    matrix = topology.get("links") or ()
    links = [[matrix[row][column] for column in kept] for row in kept] if len(matrix) == len(gpus) else []
    return {**facts, "gpus": [gpus[position] for position in kept], "topology": {**topology, "links": links}}


def misnumbering(gpus: Gpus, excluded: Collection[int]) -> str | None:
    """Why jobs could reach the wrong card where nothing fences the devices.

    Slurm numbers only the cards that it has, and CUDA numbers all: the fastest model first, and then by PCI address.
    """
    for gpu in gpus:
        later = (other for other in gpus if other["index"] > gpu["index"] and other["index"] not in excluded)
        if gpu["index"] in excluded and any(gpu.get("name") in (other.get("name"), None) for other in later):
            return (
                f"GPU {gpu['index']} is left out and a later one is not. CUDA still counts it, so jobs would use other "
                "cards than Slurm gave them."
            )
    return None
