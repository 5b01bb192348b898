"""A policy, read from what the user wrote and checked as far as that is possible without a board."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import Invalid
from ._select import Term, parse_selector
from ._settings.table import BY_KEY, RESTRICTIONS, SETTINGS
from ._text import check_keys, is_blank, shown, word

if TYPE_CHECKING:
    from ._gpu import Gpu

MAX_OVERRIDES = 10_000
SETTING_NAMES = list(dict.fromkeys(setting.name for setting in SETTINGS))
POLICY_KEYS = ["gpus", *SETTING_NAMES, "overrides", "on_unsupported", "on_lost"]


class Rule(NamedTuple):
    selector: list[Term]
    wishes: dict[str, Any]  # By the key of the setting.


class Policy(NamedTuple):
    base: Rule
    overrides: list[Rule]
    skip_unsupported: bool
    skip_lost: bool

    def wishes(self, gpu: Gpu) -> dict[str, Any]:
        """What is wanted of a selected GPU."""
        wishes = dict(self.base.wishes)
        for rule in self.overrides:
            if any(term.matches(gpu) for term in rule.selector):
                wishes.update(rule.wishes)
        return wishes


def parse_policy(raw: Any) -> Policy:
    base = _rule(raw, POLICY_KEYS, "The policy")
    overrides = [] if is_blank(raw.get("overrides")) else raw["overrides"]
    if not isinstance(overrides, list):
        raise Invalid(f"overrides is {shown(overrides)}. Allowed: a list of mappings, each with gpus and settings.")
    if len(overrides) > MAX_OVERRIDES:
        raise Invalid(f"overrides has {len(overrides)} items, and the limit is {MAX_OVERRIDES}.")
    rules = []
    for position, override in enumerate(overrides):
        try:
            rules.append(_rule(override, ["gpus", *SETTING_NAMES], "The override"))
        except Invalid as error:
            raise Invalid(f"overrides[{position}]: {error}") from error
    return Policy(base, rules, _skips(raw, "on_unsupported"), _skips(raw, "on_lost"))


def _rule(raw: Any, keys: list[str], what: str) -> Rule:
    if not isinstance(raw, dict):
        raise Invalid(f"{what} is {shown(raw)}. Allowed: a mapping with the keys {', '.join(keys)}.")
    check_keys(raw, keys, what)
    values = {key: value for key, value in raw.items() if key in BY_KEY}
    restrictions = raw.get("api_restriction")
    if isinstance(restrictions, dict):
        check_keys(restrictions, RESTRICTIONS, "api_restriction")
        values.update({RESTRICTIONS[api].key: value for api, value in restrictions.items()})
    elif not is_blank(restrictions):
        raise Invalid(
            f"api_restriction is {shown(restrictions)}. "
            "Allowed: a mapping such as {application_clocks: restricted, auto_boost: unrestricted}."
        )
    wishes = {key: BY_KEY[key].parse(value) for key, value in values.items() if not is_blank(value)}
    return Rule(parse_selector(raw.get("gpus")), wishes)


def _skips(raw: dict[str, Any], key: str) -> bool:
    choice = "fail" if is_blank(raw.get(key)) else word(raw[key])
    if choice not in ("fail", "skip"):
        raise Invalid(f"{key} {shown(raw[key])} is not allowed. Allowed: fail, skip.")
    return choice == "skip"
