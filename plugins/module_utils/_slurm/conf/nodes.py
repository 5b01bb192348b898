"""The NodeName lines of slurm.conf, and the editor of their Gres=."""

from __future__ import annotations

import itertools
import re
import socket
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from ..._base.errors import Invalid
from ..._base.values import did_you_mean, quoted
from . import gres, hostlist
from .editor import Config
from .line import Line

# Lists that Slurm pairs with the names by position, so that a split has to cut them too.
POSITIONAL = ("NodeHostname", "NodeAddr", "BcastAddr", "Port")


class Definition(NamedTuple):
    """A NodeName line, its nodes, and what the NodeName=DEFAULT lines above it have set."""

    line: Line
    names: list[str]
    defaults: Mapping[str, str]

    def get(self, key: str) -> str | None:
        value = self.line.get(key)
        return self.defaults.get(key.lower()) if value is None else value

    def positional(self, key: str) -> list[str] | None:
        """One value for each node, or None where the nodes share one or have none."""
        value = self.get(key) or ""
        if key == "Port" and value and not value.startswith("["):
            value = f"[{value}]"
        values = expand_at(self.line, value)
        if 1 < len(values) < len(self.names):
            raise Invalid(
                f"{self.line.where}: {key}= has {len(values)} values for {len(self.names)} nodes. "
                "Give one for each node."
            )
        return values if len(values) > 1 else None


class Change(NamedTuple):
    before: str
    after: str


def expand_at(line: Line, expression: str) -> list[str]:
    try:
        return hostlist.expand(expression)
    except Invalid as error:
        raise Invalid(f"{line.where}: {error}") from None


def definitions(config: Config) -> Iterator[Definition]:
    defaults: dict[str, str] = {}
    total = 0
    for line in config.find("NodeName"):
        value = line.pairs[0].value
        if line.unparsed:
            raise Invalid(f"{line.where}: {quoted(line.unparsed)} is not Key=Value, so Slurm cannot read this line.")
        if "=" in value or re.search(r"[^\S\x00-\x7f]", re.sub(r'"[^"]*"', "", line.text)):
            raise Invalid(
                f"{line.where}: Slurm reads several keys of {quoted(line.text.strip())} as one value. Separate them "
                "with plain spaces, not no-break ones, and quote no more than one value at a time."
            )
        if value.lower() == "default":
            defaults = {**defaults, **{pair.key: pair.value for pair in line.pairs[1:]}}
            continue
        names = expand_at(line, value)
        total += len(names)
        if total > hostlist.MAX_NAMES:
            raise Invalid(f"{line.where}: there are more than the limit of {hostlist.MAX_NAMES} nodes.")
        yield Definition(line, names, defaults)


def by_name(config: Config) -> dict[str, Definition]:
    nodes: dict[str, Definition] = {}
    for definition in definitions(config):
        for name in definition.names:
            if name in nodes:
                raise Invalid(
                    f"Node {name} is defined twice, which Slurm refuses: {nodes[name].line.where} and "
                    f"{definition.line.where}. Remove one."
                )
            nodes[name] = definition
    return nodes


def unknown_node(name: str, config: Config, known: Mapping[str, Definition]) -> Invalid:
    listed = quoted(hostlist.compress(known)) if known else "no node"
    return Invalid(
        f"No NodeName line in {config.path} or its includes defines the node {quoted(name)}."
        f"{did_you_mean(name, known)} It defines {listed}.",
        unchanged=True,
    )


def local_name(nodes: Mapping[str, Definition], fallbacks: Sequence[str] = ()) -> str | None:
    """The node that this host is: by NodeHostname as slurmd finds it, or else the first fallback that is a node."""
    hostname = socket.gethostname()
    own = {hostname, hostname.partition(".")[0]}
    matches: list[str] = []
    for definition in {id(definition): definition for definition in nodes.values()}.values():
        shared = definition.get("NodeHostname")
        hosts = definition.positional("NodeHostname") or (
            expand_at(definition.line, shared) * len(definition.names) if shared else definition.names
        )
        matches += (name for name, host in zip(definition.names, hosts) if host in own)
    if len(matches) == 1:
        return matches[0]
    return next((name for name in fallbacks if name in nodes), None)


def set_gres(config: Config, desired_by_node: Mapping[str, Any]) -> dict[str, Change]:
    """Merges each value, keyed by node or host range, into Gres= and GresTypes=. Returns the nodes that changed."""
    nodes = by_name(config)
    wanted: dict[str, list[gres.Gres]] = {}
    for expression, value in desired_by_node.items():
        desired = gres.parse_desired(value, expression)
        for name in hostlist.expand(str(expression)) or [expression]:
            if name not in nodes:
                raise unknown_node(name, config, nodes)
            if wanted.setdefault(name, desired) != desired:
                raise Invalid(f"Node {name} is named twice with different gres, once in {quoted(expression)}.")

    changes: dict[str, Change] = {}
    edits = {}
    for definition in {id(nodes[name]): nodes[name] for name in wanted}.values():
        before = definition.get("Gres") or ""
        current = gres.parse(before)
        values = []
        for name in definition.names:
            merged = gres.merge(current, wanted.get(name, ()))
            values.append(before if merged == current else gres.render(merged))
            if merged != current:
                changes[name] = Change(before, values[-1])
        if any(value != before for value in values):
            edits[definition.line] = _rewritten(definition, values)
    config.replace(edits)
    _add_types(
        config, [entry.text.partition(":")[0] for desired in wanted.values() for entry in desired if entry.amount]
    )
    return changes


def _rewritten(definition: Definition, values: list[str]) -> list[Line]:
    """One line for each run of nodes with equal gres. Runs, because Slurm numbers nodes in the order of the file."""
    runs = [(value, len(list(run))) for value, run in itertools.groupby(values)]
    if len(runs) == 1:
        return [_with_gres(definition, definition.line, values[0])]
    lists = {"NodeName": definition.names}
    lists.update((key, found) for key in POSITIONAL if (found := definition.positional(key)))
    # The later lines start from short lists, or a long list would be copied once for every run.
    template = definition.line.flattened()
    for key in lists:
        template = template.with_value(key, "x")
    lines: list[Line] = []
    start = 0
    for value, length in runs:
        line = template if lines else definition.line
        for key, items in lists.items():
            line = line.with_value(key, hostlist.compress(items[start : start + length]))
        line = _with_gres(definition, line, value)
        lines.append(Line(line.raw + line.newline, line.path, line.number) if line.is_open else line)
        start += length
    return lines


def _with_gres(definition: Definition, line: Line, value: str) -> Line:
    if value == (definition.get("Gres") or ""):
        return line
    # Only an empty Gres="" keeps a node from inheriting the default's.
    return line.with_value("Gres", value) if value or definition.defaults.get("gres") else line.without("Gres")


def _add_types(config: Config, names: Sequence[str]) -> None:
    known = config.words("GresTypes")
    missing = {name.lower(): name for name in names if name.lower() not in known}
    if missing:
        config.set(
            "GresTypes", ",".join(filter(None, [(config.get("GresTypes") or "").rstrip(","), *missing.values()]))
        )
