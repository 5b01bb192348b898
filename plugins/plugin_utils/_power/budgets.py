"""The variable gpufleet_power_budgets, and power as facilities write it."""

from __future__ import annotations

from typing import Any, Dict, Iterable, Mapping, Optional

import yaml

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import is_blank, number, quoted
from ...module_utils._power.options import is_off

VARIABLE = "gpufleet_power_budgets"
LONGEST_TEXT = 200_000
_MOST_WATTS = 1e10
_UNITS = {"w|watts?": 1, "kw": 1e3, "mw": 1e6}
_EXAMPLE = "a mapping from inventory groups to budgets, such as {rack12: 40kW, row1: off}, or off for all"

# Milliwatts by group. None removes the group's budget.
Budgets = Dict[str, Optional[int]]


def show_watts(watts: float) -> str:
    return f"{round(watts / 1000, 2):.12g} kW" if watts >= 10_000 else f"{round(watts):.12g} W"


def parse_budgets(values: Iterable[Any]) -> Budgets | None:
    """What the hosts' values of the variable come to together. None removes every budget."""
    distinct = {str(value): value for value in values if not is_blank(value)}  # Most hosts have the same.
    given = [_decode(value) for value in distinct.values()]
    if given and all(not isinstance(value, Mapping) and is_off(value) for value in given):
        return None
    budgets: Budgets = {}
    for value in given:
        if not isinstance(value, Mapping):
            raise Invalid(f"{VARIABLE} is {quoted(value)}. Allowed: {_EXAMPLE}.")
        for group, raw in value.items():
            budget = _parse_budget(raw, group)
            if budgets.setdefault(str(group), budget) != budget:
                raise Invalid(f"{VARIABLE} gives {group} different budgets on different hosts. Give it one.")
    if not budgets:
        raise Invalid(f"{VARIABLE} names no group. Allowed: {_EXAMPLE}.")
    return budgets


def _decode(value: Any) -> Any:
    """A survey, and -e NAME=VALUE, give text."""
    if not isinstance(value, str):
        return value
    if len(value) > LONGEST_TEXT:
        raise Invalid(f"{VARIABLE} has {len(value)} characters, and the limit is {LONGEST_TEXT}.")
    try:
        return yaml.load(value, yaml.BaseLoader)  # Every scalar stays text, so a group 012 keeps its name.
    except (yaml.YAMLError, RecursionError) as error:
        raise Invalid(f"{VARIABLE} {quoted(value)} is not valid YAML. Allowed: {_EXAMPLE}.") from error


def _parse_budget(raw: Any, group: Any) -> int | None:
    if is_off(raw):
        return None
    for unit, factor in _UNITS.items():
        amount = number(raw, unit)
        if amount and amount * factor <= _MOST_WATTS:
            return round(amount * factor * 1000)
    raise Invalid(
        f"{VARIABLE} gives {group} the budget {quoted(raw)}. Allowed: a power above 0 and up to 10,000 MW, such as "
        "40kW, 1.2MW or 9000 for watts, or off."
    )
