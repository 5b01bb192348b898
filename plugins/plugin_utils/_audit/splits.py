"""Where like boards are not alike: the drivers and settings that have several values in the fleet."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any, Iterator, Mapping, TypedDict

from ...module_utils._base.values import counted
from ...module_utils._policy.result import notation
from .._rollout.summary import fold
from .odd import models_of

DRIVER = "driver"
_MOST_VALUES = 5


class Share(TypedDict):
    """`count` is of hosts for the driver, and of GPUs for a setting."""

    value: str
    count: int
    hosts: list[str]


class Split(TypedDict):
    model: str
    what: str
    values: list[Share]


def splits(rows: Mapping[str, dict[str, Any]]) -> list[Split]:
    """By model, with the most common value first."""
    found: dict[tuple[str, str], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for host, row in rows.items():
        for model, what, value in _samples(row):
            found[model, what][value][host] += 1
    return [
        {"model": model, "what": what, "values": _shares(values)}
        for (model, what), values in sorted(found.items())
        if len(values) > 1
    ]


def show(setting: str, value: Any) -> str:
    return notation(value) + (" W" if setting == "power_limit" else "")


def describe(split: Split) -> str:
    noun, shares = "host" if split["what"] == DRIVER else "GPU", split["values"]
    parts = [
        f"{share['value']} on {counted(share['count'], noun)} ({fold(share['hosts'])})"
        for share in shares[:_MOST_VALUES]
    ]
    more = [f"{len(shares) - _MOST_VALUES} more values"] if len(shares) > _MOST_VALUES else []
    return f"{split['model']}, {split['what']}: {'; '.join([*parts, *more])}"


def _samples(row: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    if row["driver_version"] and models_of(row):
        yield models_of(row), DRIVER, row["driver_version"]
    for gpu in row["gpus"]:
        if gpu["name"] and gpu["settings"]:
            # Only a lock that we set is known, so none on record is the default.
            settings = {"locked_gpu_clocks": "default", "locked_memory_clocks": "default", **gpu["settings"]}
            restrictions = settings.pop("api_restriction", {})
            settings.update({f"api_restriction.{api}": value for api, value in restrictions.items()})
            for setting, value in settings.items():
                yield gpu["name"], setting, show(setting, value)


def _shares(values: Mapping[str, Counter[str]]) -> list[Share]:
    shares: list[Share] = [
        {"value": value, "count": sum(hosts.values()), "hosts": sorted(hosts)} for value, hosts in values.items()
    ]
    return sorted(shares, key=lambda share: (-share["count"], share["value"]))
