"""Checks what users hand to the filters and to `gpufleet topo`, and turns it into a tree."""

from __future__ import annotations

import re
from typing import Any, Mapping

from .._base.errors import Invalid
from .._base.values import check_keys, is_blank, parse_whole_number, quoted
from . import links
from .tree import WHOLE, Tree

MAX_ITEMS = 10_000


def items(value: Any, what: str) -> list[Any]:
    """A list from a list, a single value, or the comma-separated text of a survey or of CUDA_VISIBLE_DEVICES."""
    if is_blank(value):
        return []
    if isinstance(value, str):
        value = re.findall(r"[^,\s]+", value)
    elif isinstance(value, Mapping) or not hasattr(value, "__iter__"):
        value = [value]
    found = []
    for item in value:
        found.append(item)
        if len(found) > MAX_ITEMS:
            raise Invalid(f"{what} has more than the limit of {MAX_ITEMS} entries.")
    return found


def load(topology: Any, occupied: Any = None) -> Tree:
    """The tree of a topology, with the occupied GPUs and shares marked."""
    if topology is None:
        raise Invalid(
            "The topology is null: gpu_facts found no GPU, or NVML could not tell how they are linked. "
            "See ansible_facts.gpufleet.error, or give gpu_facts the option topology_text."
        )
    if not isinstance(topology, Mapping) or not all(isinstance(topology.get(key), list) for key in ("gpus", "links")):
        raise Invalid(
            f"{quoted(topology)} is not a topology, which has the lists gpus and links. "
            "Use ansible_facts.gpufleet.topology, or pass the text through the filter gpufleet.nvidia.topology."
        )
    gpus = _gpus(topology["gpus"])
    tree = Tree(gpus, _cells(topology["links"], [gpu["index"] for gpu in gpus]))
    _occupy(tree, items(occupied, "occupied"))
    return tree


def _gpus(given: list[Any]) -> list[dict[str, Any]]:
    if len(given) > links.MAX_GPUS:
        raise Invalid(f"The topology has {len(given)} GPUs, and the limit is {links.MAX_GPUS}.")
    gpus: list[dict[str, Any]] = []
    for position, gpu in enumerate(given):
        where = f"gpus[{position}]"
        if not isinstance(gpu, Mapping):
            raise Invalid(f"{where} of the topology is {quoted(gpu)}, but must be a mapping with an index.")
        checked = {**gpu, "index": parse_whole_number(gpu.get("index"), f"{where}.index")}
        for key in ("minor", "memory_mib", "used_memory_mib"):
            checked[key] = None if gpu.get(key) is None else parse_whole_number(gpu[key], f"{where}.{key}")
        checked["pids"] = [
            parse_whole_number(pid, f"A pid of {where}") for pid in items(gpu.get("pids"), f"{where}.pids")
        ]
        if any(other["index"] == checked["index"] for other in gpus):
            raise Invalid(f"The topology has two GPUs with the index {checked['index']}.")
        gpus.append(checked)
    return gpus


def _cells(rows: list[Any], indices: list[int]) -> list[list[str]]:
    count = len(indices)
    if len(rows) != count or not all(isinstance(row, list) and len(row) == count for row in rows):
        raise Invalid(f"The topology has {count} GPUs, so its links must be {count} lists of {count} cells.")
    cells = [[links.link(cell) or "" for cell in row] for row in rows]
    for a in range(count):
        for b in range(count):
            if not cells[a][b] or cells[a][b] != cells[b][a] or (cells[a][b] == links.SELF) != (a == b):
                raise Invalid(
                    f"The topology links GPU{indices[a]} to GPU{indices[b]} by {quoted(rows[a][b])}, and back by "
                    f"{quoted(rows[b][a])}. Both must be the same one of {links.ALLOWED}, with X on the diagonal only."
                )
    return cells


def _occupy(tree: Tree, occupied: list[Any]) -> None:
    # A GPU that is named twice is simply taken; shares add up.
    for leaf in {tree.query(item) for item in occupied if not isinstance(item, Mapping)}:
        leaf.mark_occupied()
    for position, item in enumerate(occupied):
        if isinstance(item, Mapping):
            where = f"occupied[{position}]"
            check_keys(item, ("gpu", "cores", "memory_mib"), where)
            cores, memory_mib = amounts({"cores": WHOLE, **item}, where)
            tree.query(item.get("gpu")).mark_occupied(cores, memory_mib)


def amounts(item: Mapping[str, Any], where: str) -> tuple[int, int]:
    """The cores and the memory of a request or of an occupied share."""
    cores, memory = parse_whole_number(item.get("cores"), f"{where}.cores", least=1), item.get("memory_mib")
    return cores, parse_whole_number(memory, f"{where}.memory_mib", default=0)
