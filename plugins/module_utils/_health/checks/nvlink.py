"""A GPU's NVLinks. An unused link reads just as a broken one, so a GPU is compared with the others of its model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..._base.cpu import format_ranges
from ..._base.errors import Unsupported
from ..._nvml import fields
from ..._nvml.gpu import Gpu
from ..._nvml.nvlinks import leads_to_switch, link_states
from ..._nvml.session import NvmlError
from ..check import CannotTell, Check, Option, Problem, whole_number
from ..findings import FAIL, NONE, RESET, WARN

if TYPE_CHECKING:
    from ..node import Node

MIN_LINKS: Option[int | None] = Option("min_nvlinks", None, whole_number(most=36))
MAX_ERRORS = Option("max_nvlink_errors", 360_000, whole_number())  # DCGM's 100 a second.

_RECOVERIES, _CRC_ERRORS = 162, 163
_BLACKWELL_RECOVERIES, _BLACKWELL_SYMBOL_ERRORS = 215, 221


def links(node: Node, gpu: Gpu) -> Iterator[Problem]:
    for problem in _missing_links(node, gpu):
        yield problem._replace(severity=WARN, starting=True) if node.just_started else problem  # They may be training.


def _missing_links(node: Node, gpu: Gpu) -> Iterator[Problem]:
    states = _states(node, gpu)
    down = [link for link, up in states.items() if not up]
    count, least = len(states) - len(down), node.options[MIN_LINKS]
    said = f"{count} of {len(states)} NVLinks are up" + (f" (down: {format_ranges(down)})" if down else "")
    if least is not None:
        if count < least:
            yield Problem(FAIL, RESET, f"{said}, below min_nvlinks {least}.")
    elif down:
        best, switched = max((len(_live(node, other)), on_a_switch(node, other)) for other in node.like(gpu))
        # Behind an NVSwitch all GPUs are wired alike. Half a mesh is not, nor is a card without a bridge.
        if count < best and (switched or (count and best == len(states))):
            yield Problem(FAIL if switched else WARN, RESET, f"{said}, while another GPU of its model has {best}.")
        elif switched:
            yield Problem(WARN, RESET, f"{said}. Set min_nvlinks if the node is built that way.")
        elif not count:
            raise CannotTell("no link is up, as on a card without a bridge; set min_nvlinks to require some")


def _states(node: Node, gpu: Gpu) -> dict[int, bool]:
    if node.once(Gpu.mig_enabled, gpu):
        raise CannotTell("MIG turns NVLink off")
    states = node.once(link_states, gpu)
    if not states:
        raise CannotTell("the board has no NVLink")
    return states


def _live(node: Node, gpu: Gpu) -> list[int]:
    try:
        return [link for link, up in node.once(link_states, gpu).items() if up]
    except NvmlError:  # That GPU's own check reports it.
        return []


def on_a_switch(node: Node, gpu: Gpu) -> bool:
    return any(leads_to_switch(gpu, link) for link in _live(node, gpu)[:1])


def recoveries(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _errors(node, gpu, "link recoveries", (_RECOVERIES, _BLACKWELL_RECOVERIES), 0)


def transmission_errors(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _errors(node, gpu, "errors", (_CRC_ERRORS, _BLACKWELL_SYMBOL_ERRORS), node.options[MAX_ERRORS])


def _errors(node: Node, gpu: Gpu, what: str, numbers: tuple[int, int], most: int) -> Iterator[Problem]:
    live = [link for link, up in _states(node, gpu).items() if up]
    if not live:
        raise CannotTell("no link is up")
    try:
        counts = fields.scoped_field(gpu, numbers[0], live)
    except Unsupported:
        counts = fields.scoped_field(gpu, numbers[1], live)
    # With the links in the key, since one that comes back brings its old count along.
    rise = node.observations.rise(f"{gpu.uuid} nvlink {format_ranges(live)} {what}", sum(counts))
    if rise is None:
        raise CannotTell("errors count by their rise, and this is the first reading")
    if rise.per_hour > most:
        worst = live[counts.index(max(counts))]
        yield Problem(WARN, NONE, f"NVLink {what}: {rise} (limit {most} an hour). Link {worst} has had the most.")


CHECKS = (
    Check("nvlink", on_gpu=[links], options=[MIN_LINKS], in_ledger=True, advisory=False),
    Check("nvlink_errors", on_gpu=[transmission_errors, recoveries], options=[MAX_ERRORS]),
)
