"""A group's policy, by the most common value of each setting, and how each host differs from it."""

from __future__ import annotations

import glob
import json
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any, Dict, Iterable, Mapping, NamedTuple

from ...module_utils._base.cpu import format_ranges
from ...module_utils._policy.settings.table import BY_KEY, MIG
from .groups import Group

if TYPE_CHECKING:
    from ...module_utils._policy.types import ObservedGpu

Settings = Dict[str, Any]  # By the key of each setting.


class Vote(NamedTuple):
    value: Any
    agree: int
    of: int


class Rule(NamedTuple):
    gpus: str
    settings: Settings


class Deviation(NamedTuple):
    """`settings` are what some GPUs of a host have, and `usual` what the draft would give them."""

    gpus: str
    settings: Settings
    usual: Settings


class Draft(NamedTuple):
    """`kinds` has each model's selector, which is `all` where there is one model, with its votes."""

    group: Group
    driver: Vote
    kinds: dict[str, dict[str, Vote]]
    overrides: list[Rule]
    deviations: dict[str, list[Deviation]]
    remarks: dict[str, list[str]]  # By host: what differs besides its settings.


def draft(group: Group) -> Draft:
    """Each index is voted on apart, since a fleet may have MIG on the first two GPUs of every host."""
    at_index: dict[int, list[ObservedGpu]] = defaultdict(list)
    for host in group.hosts.values():
        for gpu in host["gpus"]:
            if not gpu["error"]:
                at_index[gpu["index"]].append(gpu)
    kinds, wanted, exceptions = {}, {}, {}
    for model in dict.fromkeys(group.models):
        indices = [index for index in sorted(at_index) if group.models[index] == model]
        gpus = [gpu for index in indices for gpu in at_index[index]]
        overall = _votes(gpus)
        for index in indices:
            wanted[index] = _possible(_usual_at(at_index[index], overall))
        usual = {
            key: _vote([wanted[index][key] for index in indices], vote.value).value for key, vote in overall.items()
        }
        exceptions.update({index: _unlike(wanted[index], usual) for index in indices})
        selector = "all" if len(set(group.models)) == 1 else "name:" + glob.escape(model).replace(",", "?")
        kinds[selector] = {key: _tally(_values(gpus, key), value) for key, value in usual.items()}
    driver = _vote(host["driver_version"] for host in group.hosts.values())
    deviations = {name: _deviations(host["gpus"], wanted) for name, host in group.hosts.items()}
    overrides = [Rule(format_ranges(indices), exceptions[indices[0]]) for indices in _alike(exceptions)]
    return Draft(group, driver, kinds, overrides, deviations, _remarks(group, driver.value))


def _identity(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _values(gpus: list[ObservedGpu], key: str) -> list[Any]:
    return [gpu["settings"][key] for gpu in gpus if gpu["settings"][key] is not None]


def _tally(values: list[Any], value: Any) -> Vote:
    return Vote(value, values.count(value), len(values))


def _vote(values: Iterable[Any], favourite: Any = None) -> Vote:
    """A tie goes to the favourite, or else to the value that comes first."""
    cast = list(values)
    counts = Counter(map(_identity, cast))
    winner = max(counts, key=lambda value: (counts[value], value == _identity(favourite)))
    return _tally(cast, next(value for value in cast if _identity(value) == winner))


def _votes(gpus: list[ObservedGpu]) -> dict[str, Vote]:
    """Only settings that all of the GPUs have. One that all leave at `default` is left out, to keep the draft short."""
    values = {key: _values(gpus, key) for key in BY_KEY if all(key in gpu["settings"] for gpu in gpus)}
    return {key: _vote(cast) for key, cast in values.items() if any(value != "default" for value in cast)}


def _usual_at(gpus: list[ObservedGpu], overall: Mapping[str, Vote]) -> Settings:
    return {key: _vote(_values(gpus, key) or [vote.value], vote.value).value for key, vote in overall.items()}


def _possible(settings: Settings) -> Settings:
    """Separate votes can give a GPU both MIG and something that MIG rules out."""
    if not settings.get(MIG.key):
        return settings
    possible = dict(settings)
    for key, value in settings.items():
        setting = BY_KEY[key]
        if setting.under_mig(setting.parse(value)) != setting.parse(value):
            possible[key] = setting.show(setting.under_mig(setting.parse(value)))
    return possible


def _unlike(settings: Settings, usual: Settings) -> Settings:
    return {key: settings[key] for key in usual if settings[key] is not None and settings[key] != usual[key]}


def _alike(by_index: Mapping[int, Any]) -> list[list[int]]:
    """The indices that have the same entry, without those that have an empty one."""
    found = defaultdict(list)
    for index, entry in by_index.items():
        if entry:
            found[_identity(entry)].append(index)
    return list(found.values())


def _deviations(gpus: list[ObservedGpu], wanted: Mapping[int, Settings]) -> list[Deviation]:
    own = {gpu["index"]: _unlike(gpu["settings"], wanted[gpu["index"]]) for gpu in gpus if not gpu["error"]}
    pairs = {index: (one, {key: wanted[index][key] for key in one}) for index, one in own.items() if one}
    return [
        Deviation("all" if len(indices) == len(own) else format_ranges(indices), *pairs[indices[0]])
        for indices in _alike(pairs)
    ]


def _remarks(group: Group, driver: str) -> dict[str, list[str]]:
    remarks = {}
    for name, host in group.hosts.items():
        remarks[name] = [f"GPU {gpu['index']} {gpu['error']}" for gpu in host["gpus"] if gpu["error"]]
        if len(host["gpus"]) != len(group.models):
            remarks[name].append(f"{len(host['gpus'])} GPUs, not {len(group.models)}")
        if host["driver_version"] != driver:
            remarks[name].append(f"driver {host['driver_version']}, not {driver}")
    return remarks
