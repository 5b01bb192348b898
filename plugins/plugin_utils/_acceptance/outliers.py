"""Compares each figure with those of like boards, and with the board's own past."""

from __future__ import annotations

import statistics
from typing import Any, Iterator, Mapping, NamedTuple, Sequence, TypedDict

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import is_blank, number, quoted
from ...module_utils._diagnostics.request import SPEED_UNITS
from ...module_utils._diagnostics.results import Result

DEFAULT_TOLERANCE = 5.0
LIKE_BOARDS, OWN_PAST = "like_boards", "own_past"


class Figure(NamedTuple):
    host: str
    value: float
    result: Result


class Spread(NamedTuple):
    """One test's figures on boards of one model with the same settings."""

    test: str
    name: str
    settings: str
    figures: list[Figure]

    @property
    def median(self) -> float:
        """Of two in the middle it is the higher, so that one of two boards can stand out."""
        return statistics.median_high(figure.value for figure in self.figures)


class Outlier(TypedDict):
    """`below` is in percent of `reference`."""

    index: int | None
    uuid: str | None
    serial: str | None
    instance: str | None
    test: str
    value: float
    unit: str | None
    against: str
    reference: float
    below: float


def parse_tolerance(value: Any) -> float:
    tolerance = DEFAULT_TOLERANCE if is_blank(value) else number(value, "%")
    if tolerance is None or not 1 <= tolerance <= 100:
        raise Invalid(f"gpufleet_diagnose_tolerance is {quoted(value)}. Allowed: a percentage from 1 to 100.")
    return tolerance


def spreads(results: Mapping[str, Sequence[Result]], engines: Mapping[str, str]) -> list[Spread]:
    """From each host's results. The engines measure in different ways, so their figures stay apart."""
    groups: dict[tuple[str, str, str, str], list[Figure]] = {}
    for host, some in results.items():
        for result in some:
            if result["test"] in SPEED_UNITS and result["value"] is not None:
                key = (result["test"], result["name"] or "unknown", result["settings"], engines[host])
                groups.setdefault(key, []).append(Figure(host, result["value"], result))
    order = sorted(groups, key=lambda key: (key[1:], list(SPEED_UNITS).index(key[0])))
    return [Spread(*key[:3], groups[key]) for key in order]


def find(spread: Spread, tolerance: float) -> Iterator[tuple[str, Outlier]]:
    """Each with its host."""
    median = spread.median
    for host, value, result in spread.figures:
        for against, reference in ((LIKE_BOARDS, median), (OWN_PAST, result["usual"])):
            if reference and value < reference * (1 - tolerance / 100):
                yield (
                    host,
                    Outlier(
                        index=result["index"],
                        uuid=result["uuid"],
                        serial=result["serial"],
                        instance=result["instance"],
                        test=spread.test,
                        value=value,
                        unit=result["unit"],
                        against=against,
                        reference=reference,
                        below=round(100 * (1 - value / reference), 1),
                    ),
                )


def describe(outlier: Outlier) -> str:
    gpu = " ".join(filter(None, (f"GPU {outlier['index']}", outlier["instance"])))
    serial = f" (serial {outlier['serial']})" if outlier["serial"] else ""
    what = "like boards" if outlier["against"] == LIKE_BOARDS else "its own past"
    return (
        f"{gpu}{serial}: {outlier['test']} is {outlier['below']}% below {what}, "
        f"{outlier['value']} against {outlier['reference']} {outlier['unit']}."
    )
