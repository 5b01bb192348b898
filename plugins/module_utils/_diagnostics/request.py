"""What to test, and how. Nothing here needs a driver."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from .._base.durations import duration
from .._base.errors import Invalid
from .._base.values import check_keys, is_blank, number, parse_choice, parse_whole_number, quoted
from .._health.check import items
from .._nvml.selector import Term, parse_selector

QUICK = ("software", "context")
MEDIUM = (*QUICK, "pcie", "memory", "memory_bandwidth", "peer", "compute")
TESTS = (*MEDIUM, "stress")
LEVELS = {"quick": QUICK, "medium": MEDIUM, "long": TESTS}
_DCGM_LEVELS = {
    "quick": ("software",),
    "medium": ("software", "pcie", "memory"),
    "long": ("software", "pcie", "memory", "compute", "stress"),
}
BUILTIN, DCGM = ENGINES = ("builtin", "dcgm")
# The tests that measure a speed, and so have a floor.
SPEED_UNITS = {"pcie": "GB/s", "memory_bandwidth": "GB/s", "peer": "GB/s", "compute": "GFLOP/s", "stress": "GFLOP/s"}
OPTION_NAMES = ("gpus", "level", "tests", "engine", "duration", "floors", "min_pcie_width")
DEFAULT_DURATION, LONGEST = 600.0, 7 * 86400.0


class Request(NamedTuple):
    """`level` is None where the tests were named. With `idle_expected`, as before a job, a process fails `software`.

    With `beside_jobs` other GPUs' work may slow a test down, so no speed fails it or is remembered.
    """

    gpus: list[Term]
    level: str | None
    tests: tuple[str, ...]
    engine: str
    duration: float
    floors: dict[str, float]
    min_pcie_width: int | None
    idle_expected: bool = False
    beside_jobs: bool = False


def parse_request(raw: Mapping[str, Any]) -> Request:
    """From the options as users give them. Raises Invalid. A null or blank option is unset, but for a blank `gpus`."""
    check_keys(raw, OPTION_NAMES, "The mapping of diagnostics options")
    given = {name: value for name, value in raw.items() if not is_blank(value) and value not in ([], {})}
    level = parse_choice(given.get("level"), "level", LEVELS, "quick")
    named = {parse_choice(item, "An item of tests", TESTS) for item in items(given.get("tests", []), "tests")}
    if "tests" in given and not named:
        raise Invalid(f"tests {quoted(given['tests'])} names no test. Allowed: {', '.join(TESTS)}.")
    engine = parse_choice(given.get("engine"), "engine", ENGINES, BUILTIN)
    for name in ("floors", "min_pcie_width"):
        if name in given and engine == DCGM:
            raise Invalid(f"{name} is set, and the engine dcgm has its own thresholds. Leave it out, or use builtin.")
    width = given.get("min_pcie_width")
    return Request(
        gpus=parse_selector(raw.get("gpus")),
        level=None if named else level,
        tests=tuple(test for test in TESTS if test in named) or LEVELS[level],
        engine=engine,
        duration=duration(given.get("duration", DEFAULT_DURATION), "duration", 1, LONGEST),
        floors=_floors(given.get("floors", {})),
        min_pcie_width=None if width is None else parse_whole_number(width, "min_pcie_width", most=32),
    )


def dcgm_tests(request: Request) -> tuple[str, ...]:
    """Those that DCGM must give a result for. What else a level runs depends on the board and the packages."""
    if request.level:
        return _DCGM_LEVELS[request.level]
    # Its pcie includes the copies between GPUs.
    return tuple(dict.fromkeys("pcie" if test == "peer" else test for test in request.tests))


def _floors(raw: Any) -> dict[str, float]:
    """From a mapping, or from the command line's form: pcie=48,compute=40000."""
    pairs = (
        raw.items() if isinstance(raw, Mapping) else [str(item).partition("=")[::2] for item in items(raw, "floors")]
    )
    floors = {}
    for key, value in pairs:
        test = parse_choice(key, "A key of floors", SPEED_UNITS)
        floor = number(value, SPEED_UNITS[test])
        if floor is None:
            raise Invalid(f"The floor of {test} is {quoted(value)}. Allowed: a number of {SPEED_UNITS[test]}.")
        floors[test] = floor
    return floors
