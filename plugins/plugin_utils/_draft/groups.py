"""Which machines are alike: those with the same boards, and as many of them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Mapping, NamedTuple

if TYPE_CHECKING:
    from ...module_utils._policy.types import Observed

# With this many hosts, an unusual number of GPUs is a kind of machine and not a fault.
_ENOUGH_HOSTS = 3


class Group(NamedTuple):
    name: str
    models: tuple[str, ...]  # By the GPU's index.
    hosts: dict[str, Observed]

    @property
    def boards(self) -> str:
        return " and ".join(f"{count} x {model}" for model, count in Counter(self.models).items())


def like_machines(hosts: Mapping[str, Observed]) -> list[Group]:
    """Each host must have a GPU that tells its model."""
    models = {name: _models(host) for name, host in hosts.items()}
    seen = Counter(models.values())
    group_of = {own: _group_models(own, seen) for own in seen}
    members: dict[tuple[str, ...], dict[str, Observed]] = defaultdict(dict)
    for name, own in models.items():
        members[group_of[own]][name] = hosts[name]
    groups = []
    names: Counter[str] = Counter()
    for own in sorted(members):
        name = _name(own)
        names[name] += 1
        groups.append(Group(name if names[name] == 1 else f"{name}_{names[name]}", own, members[own]))
    return groups


def _models(host: Observed) -> tuple[str, ...]:
    """A GPU that is lost is taken to be like most of its neighbours."""
    usual = Counter(gpu["name"] for gpu in host["gpus"] if gpu["name"]).most_common(1)[0][0]
    return tuple(gpu["name"] or usual for gpu in host["gpus"])


def _group_models(own: tuple[str, ...], seen: Counter[tuple[str, ...]]) -> tuple[str, ...]:
    """A host with 7 GPUs has probably lost one, so it belongs with those that have 8. One with 4 is another kind."""

    def is_a_kind(models: tuple[str, ...]) -> bool:
        return bin(len(models)).count("1") == 1 or seen[models] >= _ENOUGH_HOSTS

    if is_a_kind(own) or len(set(own)) > 1:
        return own
    larger = [other for other in seen if set(other) == set(own) and len(other) > len(own) and is_a_kind(other)]
    return min(larger, key=len, default=own)


def _name(models: tuple[str, ...]) -> str:
    text = "_".join(f"{count}x_{model.lower().replace('nvidia', '')}" for model, count in Counter(models).items())
    return "gpu_" + re.sub(r"[^a-z0-9]+", "_", text).strip("_")
