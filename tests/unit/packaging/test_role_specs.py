"""An argument spec's `default` only documents. What a role really uses is in defaults/main.yml."""

import pytest
import yaml

from support import ROOT

ROLES = sorted(path for path in (ROOT / "roles").glob("[!_]*") if (path / "tasks").is_dir())


def load(path):
    return (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}


def disagreements(defaults, specs):
    options = [item for entry in specs.values() for item in (entry.get("options") or {}).items()]
    found = [f"{name} is not in the spec" for name in defaults if name not in dict(options)]
    for name, option in options:
        real, told = defaults.get(name), option.get("default")
        # The spec may be silent on a blank default, and tells in words one that comes from other variables.
        if (real, type(real)) != (told, type(told)) and not (
            told is None and (real in ("", [], {}) or "{{" in str(real))
        ):
            found.append(f"{name} is {real!r}, but the spec says {told!r}")
        if not option.get("description"):
            found.append(f"{name} has no description")
    return found


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_a_roles_defaults_are_those_of_its_argument_spec(role):
    specs = load(role / "meta/argument_specs.yml")["argument_specs"]
    assert disagreements(load(role / "defaults/main.yml"), specs) == []


@pytest.mark.parametrize(
    ("defaults", "option"),
    [({"a": 1}, {"default": 2}), ({"a": 0}, {"default": False}), ({}, {"default": 1}), ({"a": 1}, {}), ({"b": 1}, {})],
)
def test_a_disagreement_is_found(defaults, option):
    assert len(disagreements(defaults, {"main": {"options": {"a": {"description": "A.", **option}}}})) == 1
