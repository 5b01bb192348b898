"""The editor of gres.conf. It replaces a node's lines for the gres that a plan names, and no others."""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple, Sequence

from ..._base.errors import GpuFleetError
from . import gres, hostlist
from .editor import Config
from .line import Line
from .nodes import by_name, expand_at

VERSION = 1
COMMENT = "  # "
_MARK = re.compile(r"gpufleet gres v([0-9]{1,9})(?: cards=([0-9]{1,9}))?(?: without=([0-9a-f:.,]+))?( flags=site)?")


class Mark(NamedTuple):
    """The comment on a line of ours: the node's cards, the bus ids of those left out, and whose Flags= it has."""

    cards: int
    without: Sequence[str]
    site_flags: bool

    def __str__(self) -> str:
        without = f" without={','.join(self.without)}" if self.without else ""
        return f"gpufleet gres v{VERSION} cards={self.cards}{without}{' flags=site' if self.site_flags else ''}"


class Plan(NamedTuple):
    """The gres of one node, or of a range of like ones. `shared` says that their gres.conf serves other nodes too.

    A line may end in COMMENT and a comment of the site's.
    """

    nodes: str
    gres: str
    lines: Sequence[str]
    cards: int
    shared: bool
    without: Sequence[str] = ()
    site_flags: bool = False

    @property
    def mark(self) -> Mark:
        return Mark(self.cards, tuple(self.without), self.site_flags)

    @property
    def names(self) -> set[str]:
        return {entry.name for entry in gres.parse(self.gres)}


def grouped(plans: Sequence[Mapping[str, Any]]) -> list[Plan]:
    """One plan for each kind of node, so that a fleet takes a few lines."""
    groups: dict[Plan, list[str]] = {}
    seen: set[str] = set()
    for given in plans:
        plan = Plan(**{**given, "lines": tuple(given["lines"]), "without": tuple(given.get("without", ()))})
        for name in hostlist.expand(plan.nodes):
            if name in seen:
                raise GpuFleetError(f"Two hosts are both Slurm's node {name}. Set slurm_gres_node_name for each.")
            seen.add(name)
            groups.setdefault(plan._replace(nodes=""), []).append(name)
    ordered = {plan: sorted(names, key=hostlist.natural) for plan, names in groups.items()}
    kinds = sorted(ordered, key=lambda plan: hostlist.natural(ordered[plan][0]))
    return [plan._replace(nodes=hostlist.compress(ordered[plan])) for plan in kinds]


def mark_of(line: Line) -> Mark | None:
    """None for a line of the site's."""
    match = next(filter(None, map(_MARK.match, line.comments)), None)
    if match and int(match[1]) != VERSION:
        raise GpuFleetError(
            f"{line.where} has format version {match[1]}, and this release reads version {VERSION}. "
            "Upgrade gpufleet.nvidia."
        )
    return Mark(int(match[2] or 0), tuple(match[3].split(",")) if match[3] else (), bool(match[4])) if match else None


def site_comments(line: Line) -> list[str]:
    parts = (part.strip(" #") for comment in line.comments for part in _MARK.sub("", comment).split(COMMENT))
    return [part for part in parts if part]


def subject(line: Line) -> str | None:
    """The gres that a line is about. AutoDetect alone is about GPUs."""
    return (line.get("Name") or "").lower() or ("gpu" if line.get("AutoDetect") else None)


def _nodes(line: Line) -> list[str] | None:
    expression = line.get("NodeName")
    return None if expression is None else expand_at(line, expression)


def is_general(line: Line, shared: bool) -> bool:
    """In a shared file the site's AutoDetect stays for the other nodes, and our lines override it."""
    return shared and not line.get("Name") and not line.get("NodeName")


def lines_for(config: Config, node: str) -> list[Line]:
    return [line for line in config.lines() if subject(line) and node in (_nodes(line) or [node])]


def serves_others(config: Config, node: str) -> bool:
    return any(name != node for line in config.lines() for name in _nodes(line) or ())


def apply(config: Config, plans: Sequence[Plan], slurm_conf: Config) -> set[str]:
    """Returns the nodes whose lines changed. `slurm_conf` tells which other nodes need a line without NodeName=."""
    by_node = {name: plan for plan in plans for name in hostlist.expand(plan.nodes)}
    names = {plan.gres: plan.names for plan in plans}
    shared = any(plan.shared for plan in plans)
    lines = [line for line in config.lines() if subject(line)]
    general = [line for line in lines if is_general(line, shared)]
    detects = any((line.get("AutoDetect") or "").lower() != "off" for line in general)

    claims: dict[Line, list[str]] = {}
    current: dict[str, list[tuple[str, Mark | None]]] = {name: [] for name in by_node}
    for line in lines:
        about, listed = subject(line), _nodes(line)
        if line not in general:
            concerned = by_node if listed is None else listed
            claims[line] = [name for name in concerned if name in by_node and about in names[by_node[name].gres]]
            body = " ".join(line.text[pair.start : pair.end] for pair in line.pairs if pair.key != "nodename")
            written = (body, mark_of(line) if claims[line] and (listed or not shared) else None)
            for name in claims[line]:
                current[name].append(written)
    changed = {
        name
        for name, plan in by_node.items()
        if current[name] != [(text.partition(COMMENT)[0], plan.mark) for text in _wanted(plan, detects)]
    }
    leaving = {line: changed.intersection(claimed) for line, claimed in claims.items()}
    config.replace({line: _without(line, gone, shared, slurm_conf) for line, gone in leaving.items() if gone})
    for plan in plans:
        members = hostlist.compress(name for name in hostlist.expand(plan.nodes) if name in changed)
        for text in _wanted(plan, detects) if members else ():
            keys, *comments = text.split(COMMENT)
            config.append(
                COMMENT.join([f"NodeName={members} {keys}" if plan.shared else keys, str(plan.mark), *comments])
            )
    if changed and not config.main.lines:
        config.main.take(None)
    return changed


def _wanted(plan: Plan, site_detects: bool) -> list[str]:
    if site_detects and plan.lines and not plan.lines[0].startswith("AutoDetect="):
        return ["AutoDetect=off", *plan.lines]
    return list(plan.lines)


def _without(line: Line, gone: set[str], shared: bool, slurm_conf: Config) -> list[Line]:
    """The line for the nodes that still need it."""
    listed = _nodes(line)
    if listed is not None:
        rest = [name for name in listed if name not in gone]
        return [line.with_value("NodeName", hostlist.compress(rest))] if rest else []
    about = subject(line)
    rest = [
        name
        for name, definition in (by_name(slurm_conf) if shared else {}).items()
        if name not in gone and any(entry.name == about for entry in gres.parse(definition.get("Gres")))
    ]
    return [line.prefixed(f"NodeName={hostlist.compress(rest)} ")] if rest else []
