"""The link, fragment and share policies. They only propose GPUs, and mark nothing."""

from __future__ import annotations

from typing import Any

from .._base.errors import Invalid
from .._base.values import as_keyword, parse_choice, parse_whole_number
from . import links
from .search import heaviest_subset
from .tree import WHOLE, Leaf, Node, Tree, ordering


def pick(tree: Tree, count: Any, policy: Any = "link") -> list[int]:
    """The sorted indices of `count` free GPUs, or none if too few are free."""
    if as_keyword(policy) == "share":
        raise Invalid(f"The policy is 'share'. Allowed: {', '.join(POLICIES)}. For a share, use place_requests.")
    name = parse_choice(policy, "The policy", POLICIES, default="link")
    return [leaf.index for leaf in POLICIES[name](tree, parse_whole_number(count, "The count of GPUs"))]


def by_link(tree: Tree, count: int, memory_mib: int = 0) -> list[Leaf]:
    """The best-connected GPUs."""
    return _best_linked(tree, _free(tree.root, memory_mib), count)


def by_fragment(tree: Tree, count: int, memory_mib: int = 0) -> list[Leaf]:
    """GPUs from the fullest subtree that has enough, which keeps the large groups whole."""
    if tree.has_mesh:
        return by_link(tree, count, memory_mib)
    last_resort = ordering("free_memory", "processes")

    def fill(node: Node) -> list[Leaf]:
        groups = [child for child in node.children if child.children and len(_free(child, memory_mib)) >= count]
        if not groups:
            return _best_linked(tree, _free(node, memory_mib), count)
        offers = {group: fill(group) for group in groups}
        fullest = min(groups, key=lambda group: (group.available, -tree.score(offers[group]), last_resort(group)))
        if count == 1 and fullest.available > 1:
            # A GPU that belongs to no group spares one from being broken up.
            return [leaf for leaf in _free(node, memory_mib) if leaf in node.children][:1] or offers[fullest]
        return offers[fullest]

    return fill(tree.root)


def by_share(tree: Tree, cores: int, memory_mib: int = 0) -> list[Leaf]:
    """The fullest GPU that still has room."""
    fitting = [leaf for leaf in tree.leaves if leaf.fits(cores, memory_mib)]
    return sorted(fitting, key=ordering("free_cores", "free_memory", "processes"))[:1]


POLICIES = {"link": by_link, "fragment": by_fragment}


def _free(node: Node, memory_mib: int) -> list[Leaf]:
    return [leaf for leaf in node.leaves if leaf.is_free and leaf.fits(WHOLE, memory_mib)]


def _best_linked(tree: Tree, free: list[Leaf], count: int) -> list[Leaf]:
    if not 0 < count <= len(free):
        return []
    # One point of link score outweighs shared affinity in every pair, so affinity only breaks ties.
    scale = count * count

    def weight(a: Leaf, b: Leaf) -> int:
        same_cpus = a.cpu_affinity is not None and a.cpu_affinity == b.cpu_affinity
        return 0 if a is b else links.score(tree.link(a, b)) * scale + (1 if same_cpus else 0)

    return [free[position] for position in heaviest_subset([[weight(a, b) for b in free] for a in free], count)]
