"""The variables that say how far a rollout may go."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import is_blank, number, quoted

DEFAULT_BUDGET = 5.0
DEFAULT_BATCH = "10%"


def parse_budget(value: Any) -> float:
    """The share of hosts that may fail, in percent."""
    budget = DEFAULT_BUDGET if is_blank(value) else number(value, "%")
    if budget is None or budget > 100:
        raise Invalid(f"gpufleet_max_fail_percentage {quoted(value)} is not allowed. Allowed: 0-100.")
    return budget


def parse_batch(value: Any, hosts: int) -> list[int]:
    """The sizes of the batches, the last of which repeats. As for Ansible's `serial`, 0 and -1 mean all hosts."""
    sizes = []
    for item in value if isinstance(value, list) and value else [value]:
        size = 0 if str(item).strip() == "-1" else _count_or_share(DEFAULT_BATCH if is_blank(item) else item, hosts)
        if size is None:
            allowed = "a count, a share such as 10%, or a list of those"
            raise Invalid(f"gpufleet_batch is {quoted(value)}. Allowed: {allowed}.")
        sizes.append(size or max(hosts, 1))
    return sizes


def parse_limit(value: Any, hosts: int) -> int | None:
    """How many hosts may be out of service at once, or None where the site does not say."""
    if is_blank(value):
        return None
    limit = 0 if number(value, "%") == 0 else _count_or_share(value, hosts)
    if limit is None:
        raise Invalid(f"gpufleet_max_out_of_service is {quoted(value)}. Allowed: a count, or a share such as 10%.")
    return limit


def default_limit(hosts: int, batch_sizes: list[int]) -> int:
    return max(hosts // 10, *batch_sizes, 2)


def _count_or_share(value: Any, hosts: int) -> int | None:
    """A share is rounded down, but not to nothing."""
    found = number(value, "%")
    if found is None:
        return None
    if str(value).strip().endswith("%"):
        return max(int(found * hosts / 100), 1)
    return None if found % 1 else int(found)
