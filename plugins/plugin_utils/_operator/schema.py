"""A ClusterPolicy's spec, checked and completed by its CRD as the API server would do it, but without one."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.values import did_you_mean, quoted
from .._kubernetes.trees import Tree, dig
from .problems import Problem, unknown_key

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


def conform(value: Any, schema: Tree, problems: list[Problem], path: str = "") -> Any:
    """The value as it would be stored: with defaults, and without nulls. What is wrong with it joins `problems`."""
    if fault := _fault(value, schema):
        problems.append(Problem(f"{path[:-1]} is {quoted(value)}.{fault}"))
    if isinstance(value, list):
        return [conform(item, schema.get("items", {}), problems, f"{path[:-1]}[{n}].") for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    known = schema.get("properties", {})
    others = schema.get("additionalProperties")
    closed = known and not others and not schema.get("x-kubernetes-preserve-unknown-fields")
    defaults = {key: part["default"] for key, part in known.items() if "default" in part}
    stored = {}
    for key, item in {**defaults, **{key: item for key, item in value.items() if item is not None}}.items():
        if closed and key not in known:
            problems.append(unknown_key(path, key, known))
        part = known.get(key, others if isinstance(others, dict) else {})
        stored[key] = conform(item, part, problems, f"{path}{key}.")
    problems += [
        Problem(f"the ClusterPolicy needs {path}{key}.") for key in schema.get("required", []) if key not in stored
    ]
    return stored


def _fault(value: Any, schema: Tree) -> str:
    types, allowed = _TYPES.get(schema.get("type", ""), ((type(value),), ""))
    choices = [str(name) for name in schema.get("enum", [])]
    if choices and value not in schema["enum"]:
        return f"{did_you_mean(value, choices)} Allowed: {', '.join(map(repr, choices))}."
    return "" if type(value) in types else f" Allowed: {allowed}."
