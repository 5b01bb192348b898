"""What to check, and the thresholds. Nothing here needs NVML."""

from __future__ import annotations

from typing import Any, Mapping, TypeVar

from .._base.errors import Invalid
from .._base.values import as_keyword, check_keys, is_blank, parse_choice, quoted
from .._nvml.selector import Term, parse_selector
from .._policy.documents import NODE, load_node
from .check import Option, items, whole_number
from .checks.presence import EXPECTED_GPUS
from .checks.xid import FAIL_XIDS, IGNORE_XIDS
from .registry import CHECKS

T = TypeVar("T")


def _checks_to_skip(raw: Any, name: str) -> frozenset[str]:
    if "driver" in map(as_keyword, items(raw, name)):
        raise Invalid(f"{name} has driver, which cannot be turned off: every other check needs the driver.")
    chosen = _checks(raw, name)
    # Sites that turned nvlink off under release 1.0.0 did so for the fabric too.
    return chosen | {"fabric"} if "nvlink" in chosen else chosen


def _checks(raw: Any, name: str) -> frozenset[str]:
    allowed = [check for check in CHECKS if check != "driver"]
    return frozenset(parse_choice(item, f"An item of {name}", allowed) for item in items(raw, name))


GPUS: Option[list[Term] | None] = Option("gpus", None, parse_selector, listed=True)
SKIP_CHECKS: Option[frozenset[str]] = Option("skip_checks", frozenset(), _checks_to_skip, listed=True)
FAIL_CHECKS: Option[frozenset[str]] = Option("fail_checks", frozenset(), _checks, listed=True)
GRACE_PERIOD = Option("grace_period", 600, whole_number(most=86400))

_ALL: list[Option[Any]] = [GPUS, SKIP_CHECKS, FAIL_CHECKS, GRACE_PERIOD]
OPTIONS = {option.name: option for option in _ALL + [one for check in CHECKS.values() for one in check.options]}


class Options:
    """`options[OPTION]` is its value, or its default."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self.expected_gpus = self[EXPECTED_GPUS]
        self.skip_checks = self[SKIP_CHECKS]
        self.grace_period = self[GRACE_PERIOD]
        both = self[IGNORE_XIDS] & self[FAIL_XIDS]
        if both:
            raise Invalid(f"XID {min(both)} is in both ignore_xids and fail_xids. Keep it in one.")

    def __getitem__(self, option: Option[T]) -> T:
        return self._values.get(option.name, option.default)


def parse_options(raw: Any) -> Options:
    """Raises Invalid. A null or blank option is unset."""
    return Options(_parsed(raw))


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
    return Options({**stored, **given})


def _parsed(raw: Any) -> dict[str, Any]:
    if is_blank(raw):
        return {}
    if not isinstance(raw, Mapping):
        raise Invalid(f"The health options are {quoted(raw)}. Allowed: a mapping of {', '.join(OPTIONS)}.")
    check_keys(raw, OPTIONS, "The mapping of health options")
    # A blank `gpus` is an error here as it is everywhere.
    return {
        name: OPTIONS[name].parse(value, name)
        for name, value in raw.items()
        if not is_blank(value) or (name == "gpus" and value is not None)
    }
