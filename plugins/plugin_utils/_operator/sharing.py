"""Time-slicing and MPS profiles, and the device plugin's configuration for each."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import check_keys, is_blank, number, parse_boolean, parse_whole_number, quoted
from .._kubernetes.trees import Tree, dump
from .settings import check_label_value, mapping

GPU = "nvidia.com/gpu"
_MOST = {"time_slicing": 10_000, "mps": 48}


class Profile(NamedTuple):
    method: str  # time_slicing or mps; empty for whole GPUs.
    replicas: dict[str, int]  # By resource.
    rename: bool = False
    one_per_container: bool = False
    mig_strategy: str = ""  # Only where nodes differ in it. The ClusterPolicy's would overrule it.

    def offered(self, resource: str) -> tuple[str, int]:
        """The name under which a node offers a resource, and how many for each device."""
        if resource not in self.replicas:
            return resource, 1
        return resource + (".shared" if self.rename else ""), self.replicas[resource]

    def document(self) -> str:
        document: Tree = {"version": "v1"}
        if self.mig_strategy:
            document["flags"] = {"migStrategy": self.mig_strategy}
        if self.method:
            document["sharing"] = {
                "mps" if self.method == "mps" else "timeSlicing": {
                    "renameByDefault": self.rename,
                    "failRequestsGreaterThanOne": self.one_per_container,
                    "resources": [{"name": name, "replicas": count} for name, count in sorted(self.replicas.items())],
                }
            }
        return dump(document)


UNSHARED = Profile("", {})


def mig_resource(profile: str) -> str:
    return "nvidia.com/mig-" + profile.replace("+", ".")


def read_profiles(raw: Tree) -> dict[str, Profile]:
    for name in raw:
        check_label_value(name, "gpu_operator_sharing_profiles")
    return {name: _profile(value, f"gpu_operator_sharing_profiles.{name}") for name, value in raw.items()}


def _profile(raw: Any, where: str) -> Profile:
    check_keys(mapping(raw, where), [*_MOST, "rename", "one_per_container"], where)
    given = {key: value for key, value in mapping(raw, where).items() if not is_blank(value)}
    methods = [method for method in _MOST if method in given]
    if not given:
        return UNSHARED
    if len(methods) != 1:
        raise Invalid(f"{where} must have one of time_slicing and mps, or be {{}} for whole GPUs.")
    method = methods[0]
    counts = given[method] if isinstance(given[method], dict) and given[method] else {GPU: given[method]}
    replicas = {}
    for name, count in counts.items():
        resource = _resource(name, f"{where}.{method}")
        if method == "mps" and resource != GPU:
            raise Invalid(f"{where}.mps names {name}, but MPS cannot share MIG devices. Use time_slicing.")
        if number(count) in (0, 1):
            raise Invalid(
                f"{where}.{method} is {quoted(count)}, but sharing needs at least 2 replicas. "
                "For whole GPUs, define a profile that is {}."
            )
        replicas[resource] = parse_whole_number(count, f"{where}.{method}", 2, _MOST[method])
    rename, one = (parse_boolean(given.get(key, False), f"{where}.{key}") for key in ("rename", "one_per_container"))
    return Profile(method, replicas, rename, one)


def _resource(name: str, where: str) -> str:
    match = re.fullmatch(r"(?:nvidia\.com/)?(?:gpu|(?:mig-)?(\d+g\.\d+gb[a-z.+-]*))", name.strip().lower())
    if not match:
        raise Invalid(f"{where} has {quoted(name)}. Allowed: gpu, or a MIG profile such as 1g.10gb.")
    return mig_resource(match[1]) if match[1] else GPU
