"""A host's own policy, laid over its group's."""

from __future__ import annotations

from typing import Any

from .._base.errors import Invalid
from .._base.values import is_blank
from .parse import SETTING_NAMES, parse_policy


def merged_policy(policy: Any, host_policy: Any) -> Any:
    """The host's settings become the last overrides, so they also win over the group's own overrides."""
    if is_blank(host_policy) or host_policy == {}:
        return policy
    try:
        parse_policy(host_policy)
    except Invalid as error:
        raise Invalid(f"gpu_config_host_policy: {error}") from error
    if is_blank(policy) or policy == {}:
        return host_policy
    parse_policy(policy)

    settings = {name: host_policy[name] for name in SETTING_NAMES if name in host_policy}
    unset = {name for name, value in settings.items() if is_blank(value)}
    gpus = host_policy.get("gpus")
    if gpus is not None and (unset or _overrides(host_policy)):
        raise Invalid(
            "gpu_config_host_policy has gpus beside a blank setting or overrides, which hold for the whole host. "
            "Move gpus and its settings into an item of its overrides."
        )
    own = _without(settings, unset)
    overrides = [
        *(_without(override, unset) for override in _overrides(policy)),
        *([{"gpus": "all" if gpus is None else gpus, **own}] if own else []),
        *_overrides(host_policy),
    ]
    choices = {key: host_policy[key] for key in ("on_unsupported", "on_lost") if not is_blank(host_policy.get(key))}
    return {**_without(policy, unset), **choices, "overrides": overrides}


def _overrides(policy: dict[str, Any]) -> list[dict[str, Any]]:
    return [] if is_blank(policy.get("overrides")) else policy["overrides"]


def _without(rule: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {key: value for key, value in rule.items() if key not in names}
