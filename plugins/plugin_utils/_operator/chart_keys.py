"""Which values a chart reads. Helm takes any key without a word, and the operator's chart has no schema."""

from __future__ import annotations

import re
from typing import Any, Iterator, NamedTuple

from ...module_utils._base.values import quoted
from .._kubernetes.trees import Tree, load_all
from .problems import Problem, unknown_key

_ACTION = re.compile(r"\{\{-?\s*(.*?)\}\}", re.DOTALL)
_READ = re.compile(r"\.Values((?:\.\w+)+)")
# A condition only asks whether a mapping is there, unless it looks a key up.
_MERE_TEST = re.compile(r"(else\s+)?if\b(?!.*\b(hasKey|index|get|dig)\b)", re.DOTALL)
_ANY = "*"  # In a tree of keys: this mapping is used whole, so any key may have an effect.


class Finding(NamedTuple):
    problem: Problem
    unknown: tuple[str, ...] = ()  # The path of a key that no template is seen to read.


def _reads(template: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether all that is under it is used."""
    for action in _ACTION.findall(template):
        for path in _READ.findall(action):
            yield path, not _MERE_TEST.match(action)


def known_keys(files: dict[str, bytes]) -> Tree:
    """The defaults, with every further key that a template reads, and the same for each subchart."""
    keys: Tree = next(iter(load_all(files.get("values.yaml", b""))), {})
    templates = [text.decode(errors="replace") for path, text in files.items() if path.startswith("templates/")]
    # Where the ClusterPolicy picks single keys, it is no help that a template for another mode copies them all.
    policy = list(_reads("".join(text for text in templates if "kind: ClusterPolicy\n" in text)))
    picked = {path.rpartition(".")[0] for path, _ in policy} - {path for path, whole in policy if whole}
    for path, whole in _reads("".join(templates)):
        *above, last = path[1:].split(".")
        node = keys
        for key in above:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node.setdefault(last, None)
        if whole and path not in picked and not isinstance(node[last], (list, str, int, float)):
            node[last] = {**(node[last] or {}), _ANY: None}
    for folder in {path[: -len("Chart.yaml")] for path in files if re.fullmatch(r"charts/[^/]+/Chart.yaml", path)}:
        inner = {path[len(folder) :]: text for path, text in files.items() if path.startswith(folder)}
        name = load_all(inner["Chart.yaml"])[0]["name"]
        keys[name] = _union(known_keys(inner), keys.get(name))
    return {**keys, "global": None}


def _union(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict) and first:
        return {key: _union(first[key], second.get(key)) if key in first else second[key] for key in {*first, *second}}
    return first


def compare(values: Tree, keys: Tree, above: tuple[str, ...] = ()) -> Iterator[Finding]:
    if not keys or _ANY in keys:
        return
    prefix = "".join(f"{key}." for key in above)
    for key, value in values.items():
        default = keys.get(key)
        if key not in keys:
            yield Finding(unknown_key(prefix, key, keys), (*above, key))
        elif value is None:  # It takes the chart's default away.
            continue
        elif isinstance(default, dict) and isinstance(value, dict):
            yield from compare(value, default, (*above, key))
        elif isinstance(default, dict) and _ANY not in default:
            yield Finding(Problem(f"{prefix}{key} is {quoted(value)}. Allowed: a mapping."))
        # To a template the text "false" is true.
        elif isinstance(default, bool) and not isinstance(value, bool):
            yield Finding(Problem(f"{prefix}{key} is {quoted(value)}. Allowed: true, false, without quotes."))


def renamed(values: Tree, paths: list[tuple[str, ...]]) -> Tree:
    """With these keys under other names. Taking one out could empty a mapping, which a template may test."""
    result = {}
    for key, value in values.items():
        below = [path[1:] for path in paths if path[0] == key]
        if () in below:
            result[f"{key}-renamed"] = value
        else:
            result[key] = renamed(value, below) if below else value
    return result
