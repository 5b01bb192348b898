"""A policy, read from what the user wrote and checked as far as that is possible without a board."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import Invalid
from .._base.values import check_keys, is_blank, parse_choice, quoted
from .._nvml.selector import Term, parse_selector
from .settings.table import BY_KEY, MIG, RESTRICTIONS, SETTINGS

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu

MAX_OVERRIDES = 10_000
SETTING_NAMES = list(dict.fromkeys(setting.name for setting in SETTINGS))
POLICY_KEYS = ["gpus", *SETTING_NAMES, "overrides", "on_unsupported", "on_lost"]


class Rule(NamedTuple):
    selector: list[Term]
    desired: dict[str, Any]  # By the key of the setting.


class Policy(NamedTuple):
    base: Rule
    overrides: list[Rule]
    skip_unsupported: bool
    skip_lost: bool
    warnings: tuple[str, ...] = ()

    def desired(self, gpu: Gpu) -> dict[str, Any]:
        """What is wanted of a selected GPU. An override that turns MIG on also ends what MIG rules out."""
        rules = [self.base, *(rule for rule in self.overrides if any(term.matches(gpu) for term in rule.selector))]
        desired: dict[str, Any] = {}
        set_by: dict[str, int] = {}
        for position, rule in enumerate(rules):
            desired.update(rule.desired)
            set_by.update(dict.fromkeys(rule.desired, position))
        if desired.get(MIG.key) is None:
            return desired
        return {
            key: BY_KEY[key].under_mig(value) if set_by[key] < set_by[MIG.key] else value
            for key, value in desired.items()
        }


def parse_policy(raw: Any) -> Policy:
    base = _rule(raw, POLICY_KEYS, "The policy")
    overrides = [] if is_blank(raw.get("overrides")) else raw["overrides"]
    if not isinstance(overrides, list):
        raise Invalid(f"overrides is {quoted(overrides)}. Allowed: a list of mappings, each with gpus and settings.")
    if len(overrides) > MAX_OVERRIDES:
        raise Invalid(f"overrides has {len(overrides)} items, and the limit is {MAX_OVERRIDES}.")
    rules = []
    for position, override in enumerate(overrides):
        try:
            rules.append(_rule(override, ["gpus", *SETTING_NAMES], "The override"))
        except Invalid as error:
            raise Invalid(f"overrides[{position}]: {error}") from error
    warnings = tuple(
        f"overrides[{position}]: gpus is blank, so it applies to every GPU. If that is meant, write gpus: all."
        for position, override in enumerate(overrides)
        if override.get("gpus", "all") is None
    )
    return Policy(base, rules, _skips(raw, "on_unsupported"), _skips(raw, "on_lost"), warnings)


def _rule(raw: Any, keys: list[str], what: str) -> Rule:
    if not isinstance(raw, dict):
        raise Invalid(f"{what} is {quoted(raw)}. Allowed: a mapping with the keys {', '.join(keys)}.")
    check_keys(raw, keys, what)
    values = {key: value for key, value in raw.items() if key in BY_KEY}
    restrictions = raw.get("api_restriction")
    if isinstance(restrictions, dict):
        check_keys(restrictions, RESTRICTIONS, "api_restriction")
        values.update({RESTRICTIONS[api].key: value for api, value in restrictions.items()})
    elif not is_blank(restrictions):
        raise Invalid(
            f"api_restriction is {quoted(restrictions)}. "
            "Allowed: a mapping such as {application_clocks: restricted, auto_boost: unrestricted}."
        )
    desired = {key: BY_KEY[key].parse(value) for key, value in values.items() if not is_blank(value)}
    return Rule(parse_selector(raw.get("gpus")), desired)


def _skips(raw: dict[str, Any], key: str) -> bool:
    return parse_choice(raw.get(key), key, ("fail", "skip"), default="fail") == "skip"
