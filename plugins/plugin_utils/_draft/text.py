"""A draft as the YAML files of an inventory. PyYAML writes every value, and the comments go around them."""

from __future__ import annotations

import math
from typing import Any, Iterable, Mapping

import yaml

from .._rollout.summary import fold
from .votes import Deviation, Draft, Settings, Vote

INVENTORY = "inventory.yml"
_HOST_ADVICE = (
    "While the lines below are comments, `configure` sets this host like the rest of its group.",
    "To keep it as it is, take away their comment signs.",
)


def files(drafts: list[Draft]) -> dict[str, str]:
    """Each file's text by its path in the draft's folder."""
    groups: dict[str, Any] = {draft.group.name: {"hosts": {name: {} for name in draft.group.hosts}} for draft in drafts}
    texts = {INVENTORY: yaml.safe_dump({"gpu": {"children": groups}}, sort_keys=False)}
    for draft in drafts:
        texts[f"group_vars/{draft.group.name}.yml"] = _joined(_group_vars(draft))
        for name, deviations in draft.deviations.items():
            if deviations and "/" not in name:
                texts[f"host_vars/{name}.yml"] = _joined(_host_vars(draft, deviations))
    return texts


def differences(draft: Draft) -> dict[str, str]:
    """For each host that is unlike its group, how."""
    found = {name: [*draft.remarks[name], *map(_describe, draft.deviations[name])] for name in draft.group.hosts}
    return {name: "; ".join(parts) for name, parts in found.items() if parts}


def _describe(deviation: Deviation) -> str:
    where = "" if deviation.gpus == "all" else f"GPU {deviation.gpus}: "
    own, usual = deviation.settings, deviation.usual
    return where + ", ".join(f"{key} {_inline(own[key])} in place of {_inline(usual[key])}" for key in own)


def _group_vars(draft: Draft) -> Iterable[str]:
    group = draft.group
    yield _comment(f"{fold(group.hosts)}, with {group.boards}. Each value is the most common one there.")
    yield f"gpufleet_expected_gpus: {len(group.models)}"
    yield "gpufleet_health:"
    yield f"  expected_driver: {_inline(draft.driver.value)}{_share(draft.driver, 'hosts')}"
    base = _voted(draft.kinds.get("all", {}))
    by_model = [_item(gpus, _voted(votes)) for gpus, votes in draft.kinds.items() if gpus != "all" and votes]
    by_index = [_item(rule.gpus, _settings(rule.settings, {})) for rule in draft.overrides]
    yield from _policy("gpu_config_policy", base, [*by_model, *by_index])
    if hosts := differences(draft):
        yield ""
        yield _comment("These hosts differ. Where it is a setting, host_vars has the lines that would keep it.")
        yield from (_comment(f"  {name}: {how}") for name, how in hosts.items())


def _host_vars(draft: Draft, deviations: list[Deviation]) -> Iterable[str]:
    base, overrides = [], []
    for gpus, settings, usual in deviations:
        lines = _settings(settings, {key: f"  # {draft.group.name} has {_inline(usual[key])}" for key in usual})
        if gpus == "all":
            base = lines
        else:
            overrides.append(_item(gpus, lines))
    yield from map(_comment, _HOST_ADVICE)
    yield ""
    yield from (f"# {line}" for line in _policy("gpu_config_host_policy", base, overrides))


def _policy(variable: str, base: list[str], overrides: list[list[str]]) -> list[str]:
    body = [*base, *(["overrides:"] if overrides else []), *(f"  {line}" for item in overrides for line in item)]
    return [f"{variable}:", *(f"  {line}" for line in body)]


def _item(gpus: str, settings: list[str]) -> list[str]:
    return [f"- gpus: {_inline(gpus)}", *(f"  {line}" for line in settings)]


def _voted(votes: Mapping[str, Vote]) -> list[str]:
    shares = {key: _share(vote, "GPUs") for key, vote in votes.items()}
    return _settings({key: vote.value for key, vote in votes.items()}, shares)


def _settings(settings: Settings, comments: Mapping[str, str]) -> list[str]:
    """A key with a dot, such as api_restriction.auto_boost, is an entry of a mapping."""
    lines = []
    for key, value in settings.items():
        parent, _, name = key.rpartition(".")
        if parent and f"{parent}:" not in lines:
            lines.append(f"{parent}:")
        lines.append(f"{'  ' if parent else ''}{name}: {_inline(value)}{comments.get(key, '')}")
    return lines


def _share(vote: Vote, noun: str) -> str:
    return f"  # {vote.agree} of {vote.of} {noun}" if vote.agree < vote.of else ""


def _inline(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=math.inf).strip()[1:-1]


def _comment(text: str) -> str:
    return "# " + " ".join(text.splitlines())


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
