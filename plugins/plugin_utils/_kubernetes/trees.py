"""Nested mappings, such as Helm values and Kubernetes objects, and their YAML."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Dict, Iterator

import yaml

Tree = Dict[str, Any]
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_LOADER):  # type: ignore[misc, valid-type]
    """Keeps as text what Kubernetes does: dates, and a lone equals sign."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: loader.construct_scalar(node))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def load_all(text: str | bytes) -> list[Any]:
    return [document for document in yaml.load_all(text, _Loader) if document]


def dump(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, width=120)


def dig(tree: Any, path: str, default: Any = None) -> Any:
    for key in path.split("."):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return default if tree is None else tree


def nest(path: str, value: Any) -> Tree:
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def merge(base: Tree, over: Tree) -> Tree:
    """`over` laid on `base`. Lists are replaced, as Helm does it, except that `env` lists merge by name."""
    merged = dict(base)
    for key, value in over.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            merged[key] = merge(old, value)
        elif key == "env" and isinstance(old, list) and isinstance(value, list):
            names = [dig(item, "name") for item in value]
            merged[key] = [item for item in old if dig(item, "name") not in names] + value
        else:
            merged[key] = value
    return merged


def leaves(tree: Tree, above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{above}{key}.")
        else:
            yield above + key, value


def differences(before: Tree, after: Tree) -> list[str]:
    """The paths at which two trees differ. An empty list or text counts as no value."""
    old, new = (
        {path: value for path, value in leaves(tree) if value not in (None, "", [])} for tree in (before, after)
    )
    return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
