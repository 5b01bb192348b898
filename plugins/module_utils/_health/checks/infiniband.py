"""The node's InfiniBand ports, from sysfs. A port that is not cabled reads just as a broken one."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from ..._base.errors import Invalid
from ..._base.sysfs import attribute, sys_dir
from ..._base.values import number, quoted
from ..check import CannotTell, Check, Option, Problem, whole_number
from ..findings import FAIL, NONE, WARN

if TYPE_CHECKING:
    from ..node import Node


def _rate(raw: Any, name: str) -> float:
    found = number(raw, "g|gb|gbps|gb/s|gb/sec|gbit/s")
    if found is None or found > 10_000:
        raise Invalid(f"{name} is {quoted(raw)}. Allowed: Gb/s up to 10000, such as 400.")
    return found


MIN_PORTS: Option[int | None] = Option("min_infiniband_ports", None, whole_number(most=1024))
MIN_RATE: Option[float | None] = Option("min_infiniband_rate", None, _rate)

# The rise that an hour may bring, and the value at which the port stops counting.
_COUNTERS = {
    "link_downed": (0, 255),
    "local_link_integrity_errors": (0, 15),
    "excessive_buffer_overrun_errors": (0, 15),
    "symbol_error": (120, 65535),
}


class _Port(NamedTuple):
    folder: Path
    state: str
    rate: float

    @property
    def active(self) -> bool:
        return self.state.startswith("ACTIVE")


def infiniband(node: Node) -> Iterator[Problem | CannotTell]:
    ports = _ports()
    fastest: dict[str, float] = node.observations.notes.setdefault("infiniband", {})
    fastest.update({name: max(port.rate, fastest.get(name, 0)) for name, port in ports.items() if port.active})
    if not ports and not fastest and not node.options[MIN_PORTS]:
        raise CannotTell("the node has no InfiniBand port")
    below = list(_below_the_minimum(node, ports))
    yield from below or _worse_than_before(ports, fastest)
    for name in filter(ports.__contains__, fastest):
        yield from _errors(node, name, ports[name])


def _ports() -> dict[str, _Port]:
    """Without Ethernet ports, and without virtual functions, which share their card's link."""
    ports = {}
    for folder in sorted(sys_dir().glob("class/infiniband/*/ports/*")):
        device = folder.parents[1]
        if attribute(folder / "link_layer") == "InfiniBand" and not (device / "device/physfn").exists():
            state = (attribute(folder / "state") or "unreadable").rpartition(" ")[2]  # "4: ACTIVE"
            rate = number((attribute(folder / "rate") or "").partition(" ")[0])  # "400 Gb/sec (4X NDR)"
            ports[f"{device.name}/{folder.name}"] = _Port(folder, state, rate or 0)
    return ports


def _below_the_minimum(node: Node, ports: dict[str, _Port]) -> Iterator[Problem]:
    least, rate = node.options[MIN_PORTS], node.options[MIN_RATE] or 0
    slow = [f"{name} runs at {port.rate:g} Gb/s" for name, port in ports.items() if port.active and port.rate < rate]
    down = [f"{name} is {port.state}" for name, port in ports.items() if not port.active]
    good = len(ports) - len(slow) - len(down)
    if least is None and slow:
        yield Problem(FAIL, NONE, f"InfiniBand is below min_infiniband_rate {rate:g}: {', '.join(slow)}.")
    elif least is not None and good < least:
        text = f"{good} InfiniBand ports are active" + (f" at {rate:g} Gb/s" if rate else "")
        text += f", below min_infiniband_ports {least}" + (f": {', '.join(down + slow)}." if down or slow else ".")
        # The subnet manager needs some minutes for a node that has just booted.
        starting = time.monotonic() < node.options.grace_period
        yield Problem(WARN if starting else FAIL, NONE, text, starting=starting)


def _worse_than_before(ports: dict[str, _Port], fastest: dict[str, float]) -> Iterator[Problem]:
    for name, rate in fastest.items():
        port = ports.get(name)
        if port is None or not port.active or port.rate < rate:
            state = "gone" if port is None else f"at {port.rate:g} Gb/s" if port.active else port.state
            yield Problem(
                WARN, NONE, f"InfiniBand port {name} is {state}, and was active at {rate:g} Gb/s. Check its cable."
            )


def _errors(node: Node, name: str, port: _Port) -> Iterator[Problem | CannotTell]:
    for counter, (most, ceiling) in _COUNTERS.items():
        value = attribute(port.folder / "counters" / counter) or ""
        if not value.isdigit():
            yield CannotTell("a port does not tell its error counters, as in a virtual machine")
            continue
        rise = node.observations.rise(f"{name} {counter}", int(value))
        if rise is None:
            yield CannotTell("errors count by their rise, and this is the first reading")
        elif rise.per_hour > most:
            yield Problem(WARN, NONE, f"InfiniBand port {name}: {counter} rose by {rise}. Check its cable.")
        elif int(value) == ceiling:
            yield CannotTell(f"{counter} of a port is at its ceiling and cannot rise; perfquery -R resets it")


CHECKS = (Check("infiniband", on_node=[infiniband], options=[MIN_PORTS, MIN_RATE], needs_driver=False),)
