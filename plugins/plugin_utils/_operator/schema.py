"""A ClusterPolicy's spec, checked and completed by its CRD as the API server would do it, but without one."""

from __future__ import annotations

from typing import Any, Iterable

from ...module_utils._errors import Invalid
from ...module_utils._text import did_you_mean, shown
from .settings import listed
from .trees import Tree, dig

CRD_NAME = "clusterpolicies.nvidia.com"
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "text (put it in quotes)"),
    "boolean": ((bool,), "true, false"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
}


def spec_schema(crd: Tree) -> Tree:
    version = next(version for version in crd["spec"]["versions"] if version["name"] == "v1")
    return dig(version, "schema.openAPIV3Schema.properties.spec", {})


def unknown_key(path: str, key: str, known: Iterable[str]) -> Invalid:
    names = sorted(known)
    hint = did_you_mean(key, names).replace("mean ", f"mean {path}")
    if key.split(".")[0] in names:
        hint = " Write it as nested mappings, without dots."
    place = f"in {path[:-1]}" if path else "at the top"
    return Invalid(
        f"gpu_operator_values has the unknown key {path}{key[:100]}.{hint} Allowed {place}: {listed(names, most=40)}."
    )


def conform(value: Any, schema: Tree, path: str = "", strict: bool = True) -> Any:
    """The value as it would be stored: with defaults, and without nulls. Unless strict, faults are let through."""
    if strict:
        _check(value, schema, path[:-1])
    if isinstance(value, list):
        return [conform(item, schema.get("items", {}), f"{path[:-1]}[{n}].", strict) for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    known = schema.get("properties", {})
    others = schema.get("additionalProperties")
    closed = known and not others and not schema.get("x-kubernetes-preserve-unknown-fields")
    defaults = {key: part["default"] for key, part in known.items() if "default" in part}
    stored = {}
    for key, item in {**defaults, **{key: item for key, item in value.items() if item is not None}}.items():
        if strict and closed and key not in known:
            raise unknown_key(path, key, known)
        part = known.get(key, others if isinstance(others, dict) else {})
        stored[key] = conform(item, part, f"{path}{key}.", strict)
    missing = [key for key in schema.get("required", []) if key not in stored]
    if strict and missing:
        raise Invalid(f"gpu_operator_values: the ClusterPolicy needs {path}{missing[0]}.")
    return stored


def _check(value: Any, schema: Tree, path: str) -> None:
    types, allowed = _TYPES.get(schema.get("type", ""), ((type(value),), ""))
    choices = [str(name) for name in schema.get("enum", [])]
    if choices and value not in schema["enum"]:
        raise Invalid(
            f"gpu_operator_values: {path} is {shown(value)}.{did_you_mean(value, choices)} "
            f"Allowed: {', '.join(map(repr, choices))}."
        )
    if type(value) not in types:
        raise Invalid(f"gpu_operator_values: {path} is {shown(value)}. Allowed: {allowed}.")
