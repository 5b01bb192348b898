"""What a check is made of. registry.py lists them all."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Any, Callable, Generic, Iterable, NamedTuple, Sequence, TypeVar

from .._base.errors import GpuFleetError, Invalid
from .._base.values import number, parse_whole_number, quoted
from .findings import NOT_APPLICABLE, Process

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu
    from .identity import Identity
    from .node import Node

T = TypeVar("T")
MAX_ITEMS = 1000


class Problem(NamedTuple):
    severity: str
    remedy: str
    message: str
    about: Gpu | Identity | None = None  # A part that is run for each GPU need not say.
    code: int | None = None  # Of an XID or SXID.
    advisory: bool = False
    starting: bool = False  # It is only a warning because the grace period is not over.
    processes: Sequence[Process] = ()  # Those that the evidence itself names.


class CannotTell(GpuFleetError):
    """A check has nothing to go by. It may raise this, or yield it and go on."""

    def __init__(self, reason: str, cause: str = NOT_APPLICABLE, about: Gpu | None = None) -> None:
        super().__init__(reason)
        self.cause = cause
        self.about = about


class Option(Generic[T]):
    """`parse` takes the user's value and the option's name. A `listed` option may have several values."""

    def __init__(self, name: str, default: T, parse: Callable[[Any, str], T], listed: bool = False) -> None:
        self.name = name
        self.default = default
        self.parse = parse
        self.listed = listed


class Check(NamedTuple):
    """Each part is tried on its own, so that a reading which fails hides no other."""

    name: str
    on_gpu: Sequence[Callable[[Node, Gpu], Iterable[Problem | CannotTell]]] = ()
    on_node: Sequence[Callable[[Node], Iterable[Problem | CannotTell]]] = ()
    options: Sequence[Option[Any]] = ()
    needs_driver: bool = True  # If not, `on_node` also runs while the driver is down or too slow.
    in_ledger: bool = False  # Its failures are the board's own, and count toward repeat_offender.
    advisory: bool = True  # Its warnings drain nothing, so that a release which adds it leaves a fleet in service.


def whole_number(least: int = 0, most: int | None = None) -> Callable[[Any, str], int]:
    return functools.partial(parse_whole_number, least=least, most=most)


def percentage(raw: Any, name: str) -> float:
    found = number(raw, "%")
    if found is None or found > 100:
        raise Invalid(f"{name} is {quoted(raw)}. Allowed: a percentage from 0 to 100.")
    return found


def items(raw: Any, name: str, item: str = r"[^,\s]+") -> list[Any]:
    """From a list, a single value, or the text of a survey."""
    given = raw if isinstance(raw, (list, tuple)) else [raw]
    found = [part for one in given for part in (re.findall(item, one) if isinstance(one, str) else [one])]
    if len(found) > MAX_ITEMS:
        raise Invalid(f"{name} has {len(found)} items, and the limit is {MAX_ITEMS}.")
    return found
