"""Prints a tree, in the layout of tkestack's gpu-manager."""

from __future__ import annotations

from typing import Any, Iterator

from .._base.values import as_keyword
from .inputs import items
from .tree import MESH, Node, Tree, ordering

_DEFAULT_ORDER = ("level", "available", "minor")


def render(tree: Tree, order: Any = None) -> str:
    key = ordering(*(map(as_keyword, items(order, "order") or _DEFAULT_ORDER)))

    def lines(parent: Node, depth: int) -> Iterator[str]:
        for node in sorted(parent.children, key=key):
            fields = _figures(node) + ([_peers(tree, node, parent)] if parent.name == MESH else [])
            yield f"{'|   ' * depth}|---{node.name} ({', '.join(fields)})"
            yield from lines(node, depth + 1)

    return "\n".join([f"ROOT:{tree.root.available}", *lines(tree.root, 0)])


def _figures(node: Node) -> list[str]:
    return [
        *([f"aval: {node.available}"] if node.children else []),
        f"pids: [{' '.join(map(str, node.pids))}]",
        f"usedMemory: {node.used_memory_mib}",
        f"totalMemory: {node.total_memory_mib}",
        f"allocatableCores: {node.free_cores}",
        f"allocatableMemory: {node.free_memory_mib}",
    ]


def _peers(tree: Tree, node: Node, mesh: Node) -> str:
    (leaf,) = node.leaves
    return f"links: [{' '.join(f'{peer.name}:{tree.link(leaf, peer)}' for peer in mesh.leaves if peer is not leaf)}]"
