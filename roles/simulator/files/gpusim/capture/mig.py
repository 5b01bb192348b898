"""A captured GPU's MIG instances. A report has their memory and multiprocessors, but not their profiles or places."""

from __future__ import annotations

from typing import Any

from gpusim.boards import Board, MigProfile
from gpusim.capture.values import Values
from gpusim.errors import SimulatorError
from gpusim.library.mig import COMPUTE_SLICES, new_compute_instance, new_instance
from gpusim.model import make_uuid

_MULTIPROCESSORS = r"device_attributes/shared/multiprocessor_count"
_MEMORY = r"(shared_)?fb_memory_usage/total"
_MAX_ID = 255
_MAX_DEVICES = 7


def read_instances(values: Values, board: Board, uuid: str) -> list[dict[str, Any]]:
    groups: dict[int, list[Values]] = {}
    devices = values.sections("(mig_devices/)?mig_device") if board.mig else []
    for device in devices:
        groups.setdefault(_id(device, "gpu_instance_id"), []).append(device)
    profiles = [_profile(board, group) for group in groups.values()]
    starts = _places(profiles, set()) if len(devices) <= _MAX_DEVICES else None
    if starts is None:
        names = ", ".join(profile.name for profile in profiles[:_MAX_DEVICES])
        raise SimulatorError(f"Its MIG devices ({names}) do not fit a board of {board.mig[-1].slices} slices.")
    instances = []
    for (number, group), profile, start in zip(groups.items(), profiles, starts):
        instance = new_instance(number, profile, start)
        instance["memory_mib"] = group[0].integer(_MEMORY) or profile.memory_mib
        for device in group:
            part = _id(device, "compute_instance_id")
            name = make_uuid("MIG", f"{uuid}/captured/{number}/{part}")
            instance["compute"].append(new_compute_instance(instance, part, _compute_profile(profile, device), name))
        instances.append(instance)
    return instances


def _id(device: Values, name: str) -> int:
    number = device.integer(name)
    if number is None or number > _MAX_ID:
        raise SimulatorError(f"A MIG device's {name} is {device.printed(name)!r}. Allowed: 0 to {_MAX_ID}.")
    return number


def _profile(board: Board, devices: list[Values]) -> MigProfile:
    """The one with that memory and the fewest multiprocessors that will do. Only "+me" gives one slice an OFA."""
    memory = devices[0].integer(_MEMORY) or 0
    multiprocessors = sum(device.integer(_MULTIPROCESSORS) or 0 for device in devices)
    has_engines = bool(devices[0].integer("device_attributes/shared/ofa_count"))
    size = min(board.mig, key=lambda profile: abs(profile.memory_mib - memory)).size
    return min(
        (profile for profile in board.mig if profile.size == size),
        key=lambda profile: (
            profile.slices < len(devices),
            abs(profile.multiprocessors - multiprocessors),
            profile.name.endswith("+me") != has_engines,
        ),
    )


def _compute_profile(profile: MigProfile, device: Values) -> int:
    share = (device.integer(_MULTIPROCESSORS) or profile.multiprocessors) / profile.multiprocessors
    fitting = [number for number, slices in COMPUTE_SLICES.items() if slices <= profile.slices]
    return min(fitting, key=lambda number: abs(COMPUTE_SLICES[number] - share * profile.slices))


def _places(profiles: list[MigProfile], taken: set[int]) -> list[int] | None:
    """A start for each, so that none overlap."""
    if not profiles:
        return []
    for start in profiles[0].starts:
        own = set(range(start, start + profiles[0].size))
        rest = _places(profiles[1:], taken | own) if taken.isdisjoint(own) else None
        if rest is not None:
            return [start, *rest]
    return None
