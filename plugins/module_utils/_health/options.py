"""What to check, and the thresholds. Nothing here needs NVML."""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple

from .._errors import Invalid
from .._select import Term, parse_selector
from .._store import NODE, load_node
from .._text import check_keys, did_you_mean, is_blank, number, shown, word

CHECKS = (
    "driver",
    "gpu_count",
    "lost",
    "recovery",
    "ecc_double_bit",
    "ecc_single_bit",
    "ecc_sram",
    "retired_pages",
    "row_remapping",
    "pcie_width",
    "pcie_generation",
    "pcie_replays",
    "temperature",
    "slowdown",
    "thermal_violation",
    "power_violation",
    "pending_modes",
    "nvlink",
    "xid",
    "drift",
)
MAX_ITEMS = 1000


class Options(NamedTuple):
    gpus: list[Term] | None = None
    skip_checks: frozenset[str] = frozenset()
    ignore_xids: frozenset[int] = frozenset()
    fail_xids: frozenset[int] = frozenset()
    expected_gpus: int | None = None
    max_double_bit_errors: int = 0
    max_single_bit_errors: int = 1000
    max_retired_pages: int = 59
    min_pcie_width: int | None = None
    min_pcie_generation: int | None = None
    max_pcie_replays: int = 1000
    min_nvlinks: int | None = None
    min_temperature_margin: int = 5
    max_thermal_violation: float = 1
    max_power_violation: float = 90


OPTION_NAMES = Options._fields
_PERCENTAGES = ("max_thermal_violation", "max_power_violation")
# The highest value that makes sense, where there is one.
_MOST = {
    "expected_gpus": 1024,
    "min_pcie_width": 32,
    "min_pcie_generation": 8,
    "min_nvlinks": 36,
    "min_temperature_margin": 100,
}


def parse_options(raw: Any) -> Options:
    """Raises Invalid. A null or blank option is unset."""
    return _combined(_parsed(raw))


def with_stored(raw: Any) -> Options:
    """The options, laid key by key over those that are stored on the node."""
    given, node = _parsed(raw), load_node()
    try:
        stored = {**_parsed({"expected_gpus": node["expected_gpus"]}), **_parsed(node["health"])}
    except Invalid as error:
        raise Invalid(f"{NODE.path} is damaged: {error} Run the node_tool role again.") from error
    # An XID that the caller names outranks the stored list that says the opposite.
    for name, opposite in (("ignore_xids", "fail_xids"), ("fail_xids", "ignore_xids")):
        if name in given and opposite in stored:
            stored[opposite] -= given[name]
    return _combined({**stored, **given})


def _combined(values: dict[str, Any]) -> Options:
    options = Options(**values)
    both = options.ignore_xids & options.fail_xids
    if both:
        raise Invalid(f"XID {min(both)} is in both ignore_xids and fail_xids. Keep it in one.")
    return options


def _parsed(raw: Any) -> dict[str, Any]:
    if is_blank(raw):
        return {}
    if not isinstance(raw, Mapping):
        raise Invalid(f"The health options are {shown(raw)}. Allowed: a mapping of {', '.join(OPTION_NAMES)}.")
    check_keys(raw, OPTION_NAMES, "The mapping of health options")
    # A blank `gpus` is an error here as it is everywhere.
    return {
        name: _value(name, value)
        for name, value in raw.items()
        if not is_blank(value) or (name == "gpus" and value is not None)
    }


def _value(name: str, raw: Any) -> Any:
    if name == "gpus":
        return parse_selector(raw)
    if name == "skip_checks":
        return frozenset(_check_name(item) for item in _items(name, raw))
    if name.endswith("_xids"):
        return frozenset(_whole(f"An item of {name}", item, 9999) for item in _items(name, raw))
    if name in _PERCENTAGES:
        found = number(raw, "%")
        if found is None or found > 100:
            raise Invalid(f"{name} is {shown(raw)}. Allowed: a percentage from 0 to 100.")
        return found
    return _whole(name, raw, _MOST.get(name))


def _items(name: str, raw: Any) -> list[Any]:
    found = list(raw) if isinstance(raw, (list, tuple)) else [raw]
    found = [part for item in found for part in (re.findall(r"[^,\s]+", item) if isinstance(item, str) else [item])]
    if len(found) > MAX_ITEMS:
        raise Invalid(f"{name} has {len(found)} items, and the limit is {MAX_ITEMS}.")
    return found


def _check_name(raw: Any) -> str:
    name = word(raw)
    if name == "driver":
        raise Invalid("skip_checks has driver, which cannot be turned off: every other check needs the driver.")
    if name not in CHECKS:
        raise Invalid(
            f"skip_checks has the unknown check {shown(raw)}.{did_you_mean(raw, CHECKS)} "
            f"Allowed: {', '.join(CHECKS[1:])}."
        )
    return name


def _whole(what: str, raw: Any, most: int | None) -> int:
    found = number(raw)
    if found is None or found != int(found) or (most is not None and found > most):
        raise Invalid(f"{what} is {shown(raw)}. Allowed: a whole number from 0 {f'to {most}' if most else 'up'}.")
    return int(found)
