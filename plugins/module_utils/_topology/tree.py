"""The GPUs of a host as a tree of their links, with what is taken of each in virtual cores and memory."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, Sequence

from .._base.errors import Invalid
from .._base.values import quoted
from . import links

WHOLE = 100  # Virtual cores to a GPU.
MESH = "MESH"
_MEMORY_BLOCK_MIB = 256


class Node:
    """The GPUs that one kind of link joins, or in a MESH several kinds that form no hierarchy."""

    def __init__(self, name: str, children: list[Node]) -> None:
        self.name = name
        self.children = children
        self.leaves: list[Leaf] = sorted((leaf for child in children for leaf in child.leaves), key=_index)

    @property
    def level(self) -> tuple[bool, int]:
        """Ascends from a GPU through the nearest links to the farthest."""
        return bool(self.children), -links.score(self.name)

    @property
    def available(self) -> int:
        """How many GPUs are wholly free."""
        return sum(leaf.is_free for leaf in self.leaves)

    @property
    def pids(self) -> list[int]:
        return sorted({pid for leaf in self.leaves for pid in leaf.own_pids})

    @property
    def used_memory_mib(self) -> int:
        return sum(leaf.own_used_mib for leaf in self.leaves)

    @property
    def total_memory_mib(self) -> int:
        return sum(leaf.memory_mib or 0 for leaf in self.leaves)

    @property
    def free_cores(self) -> int:
        return sum(WHOLE - leaf.taken_cores for leaf in self.leaves)

    @property
    def free_memory_mib(self) -> int:
        return sum(leaf.memory_mib - leaf.taken_mib for leaf in self.leaves if leaf.memory_mib is not None)


class Leaf(Node):
    """One GPU. What is *taken* is our own booking; what is *used* is what NVML reports."""

    def __init__(self, position: int, gpu: Mapping[str, Any]) -> None:
        super().__init__(f"GPU{gpu['index']}", [])
        self.leaves = [self]
        self.position = position
        self.index: int = gpu["index"]
        self.minor: int | None = gpu.get("minor")
        self.cpu_affinity: str | None = gpu.get("cpu_affinity")
        self.memory_mib: int | None = gpu.get("memory_mib")
        self.own_pids: list[int] = list(gpu.get("pids") or [])
        self.own_used_mib: int = gpu.get("used_memory_mib") or 0
        self.taken_cores = 0
        self.taken_mib = 0

    @property
    def is_free(self) -> bool:
        return self.taken_cores == 0

    def fits(self, cores: int, memory_mib: int) -> bool:
        """Memory counts only where the GPU's size is known."""
        return cores <= self.free_cores and (self.memory_mib is None or memory_mib <= self.free_memory_mib)

    def mark_occupied(self, cores: int = WHOLE, memory_mib: int = 0) -> None:
        if not self.fits(cores, memory_mib):
            left = f"{self.free_cores} cores" + ("" if self.memory_mib is None else f" and {self.free_memory_mib} MiB")
            raise Invalid(f"{self.name} would be overbooked by {cores} cores and {memory_mib} MiB: it has {left} left.")
        self.taken_cores += cores
        self.taken_mib += (self.memory_mib or 0) if cores == WHOLE else memory_mib


def _index(leaf: Leaf) -> int:
    return leaf.index


ORDERINGS: dict[str, Callable[[Node], Any]] = {
    "level": lambda node: node.level,
    "available": lambda node: node.available,
    "index": lambda node: node.leaves[0].index,
    "minor": lambda node: min(leaf.index if leaf.minor is None else leaf.minor for leaf in node.leaves),
    "used_memory": lambda node: node.used_memory_mib,
    "processes": lambda node: len(node.pids),
    "free_cores": lambda node: node.free_cores,
    "free_memory": lambda node: node.free_memory_mib // _MEMORY_BLOCK_MIB,
}


def ordering(*names: str) -> Callable[[Node], list[Any]]:
    """An ascending sort key. The index comes last, so that no tie is left to chance."""
    for name in names:
        if name not in ORDERINGS:
            raise Invalid(f"The ordering {quoted(name)} is unknown. Allowed: {', '.join(ORDERINGS)}.")
    return lambda node: [ORDERINGS[name](node) for name in (*names, "index")]


class Tree:
    """Keeps the matrix beside the nodes, because an NVLink mesh fits no tree."""

    def __init__(self, gpus: Sequence[Mapping[str, Any]], cells: Sequence[Sequence[str]]) -> None:
        self._cells = cells
        self.leaves = sorted((Leaf(position, gpu) for position, gpu in enumerate(gpus)), key=_index)
        self.has_mesh = False
        self.root = Node("ROOT", [self._subtree(self.leaves)] if self.leaves else [])

    def link(self, a: Leaf, b: Leaf) -> str:
        return self._cells[a.position][b.position]

    def score(self, leaves: Sequence[Leaf]) -> int:
        return sum(links.score(self.link(a, b)) for at, a in enumerate(leaves) for b in leaves[:at])

    def query(self, name: Any) -> Leaf:
        """A GPU by its index, as GPU3, or by its device file, which bears the minor number."""
        wanted = str(name).strip().lower()
        for leaf in self.leaves:
            device = [] if leaf.minor is None else [f"/dev/nvidia{leaf.minor}"]
            if wanted in (str(leaf.index), leaf.name.lower(), *device):
                return leaf
        indices = ", ".join(str(leaf.index) for leaf in self.leaves) or "none"
        raise Invalid(
            f"The topology has no GPU {quoted(name)}. Its indices are: {indices}. "
            "A device file such as /dev/nvidia0 names a GPU only in a topology from NVML, which knows the minors."
        )

    def _subtree(self, leaves: list[Leaf]) -> Node:
        if len(leaves) == 1:
            return leaves[0]
        farthest = min({self.link(a, b) for at, a in enumerate(leaves) for b in leaves[:at]}, key=links.score)
        groups = list(self._groups(leaves, farthest))
        if len(groups) == 1:
            self.has_mesh = True
            return Node(MESH, list(leaves))
        return Node(farthest, [self._subtree(group) for group in groups])

    def _groups(self, leaves: list[Leaf], farthest: str) -> Iterable[list[Leaf]]:
        """The sets that stay connected without the farthest links."""
        left = list(leaves)
        while left:
            group = [left.pop(0)]
            for member in group:
                near = [leaf for leaf in left if self.link(member, leaf) != farthest]
                left = [leaf for leaf in left if leaf not in near]
                group.extend(near)
            yield sorted(group, key=_index)
