"""nvmlDeviceGetFieldValues. The call succeeds, and each field has its own status.

Readings: missing_fields lists ids that are not supported, and volatile_recovery_action is NVML's number for field 230.
"""

from __future__ import annotations

import time
from ctypes import c_longlong, c_uint, c_ulonglong

from gpusim.abi import Pointer, api, structure
from gpusim.errors import NOT_SUPPORTED, Status
from gpusim.library import memory, nvlink_errors, pcie, power, temperature, throttling, topology
from gpusim.model import Gpu, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Reader = Callable[[Gpu, int], int]  # Given the GPU and the scope: a link, or 1 for the power of the module.

_UINT, _ULONGLONG, _INT = 1, 3, 5
_Field = structure(
    id=c_uint, scope=c_uint, time=c_longlong, latency=c_longlong, kind=c_uint, status=c_uint, value=c_ulonglong
)


def _unscoped(read: Callable[..., int], *args: Any) -> Reader:
    return lambda gpu, scope: read(gpu, *args)


def _reading(name: str) -> Reader:
    return _unscoped(Gpu.reading, name, 0)


def _remapping(place: int) -> Reader:
    return lambda gpu, scope: memory.remapped_rows(gpu)[place]


def _pcie_errors(name: str) -> Reader:
    return lambda gpu, scope: gpu.reading("volatile_pcie_errors", {}).get(name, 0)


def _link_errors(name: str) -> Reader:
    return lambda gpu, link: nvlink_errors.link_errors(gpu, link, name)


# The first driver branch, the type and the reader of each field.
_FIELDS: dict[int, tuple[int, int, Reader]] = {
    74: (0, _ULONGLONG, _unscoped(throttling.power_violation)),
    75: (0, _ULONGLONG, _unscoped(throttling.thermal_violation)),
    82: (0, _UINT, _unscoped(temperature.memory_temperature)),
    91: (0, _UINT, _unscoped(topology.link_count)),
    94: (0, _UINT, _reading("volatile_pcie_replays")),
    **{142 + place: (450, _UINT, _remapping(place)) for place in range(4)},
    **{key: (525, _ULONGLONG, _link_errors(name)) for key, name in nvlink_errors.BEFORE_BLACKWELL.items()},
    **{key: (0 if key == 95 else 535, _UINT, _pcie_errors(name)) for key, name in pcie.ERRORS.items()},
    185: (535, _UINT, power.draw),
    186: (535, _UINT, power.draw),
    187: (535, _UINT, lambda gpu, scope: power.limits(gpu, scope)[0]),
    188: (535, _UINT, lambda gpu, scope: power.limits(gpu, scope)[2]),
    189: (535, _UINT, lambda gpu, scope: power.limits(gpu, scope)[1]),
    190: (535, _UINT, power.enforced),
    192: (535, _UINT, power.requested),
    **{193 + kind: (535, _INT, _unscoped(temperature.margin_limit, kind)) for kind in range(4)},
    **{key: (560, _ULONGLONG, _link_errors(name)) for key, name in nvlink_errors.FROM_BLACKWELL.items()},
    230: (570, _UINT, _reading("volatile_recovery_action")),
    269: (575, _ULONGLONG, _unscoped(throttling.thermal_violation)),
    270: (575, _ULONGLONG, _reading("volatile_hardware_thermal_ns")),
    271: (575, _ULONGLONG, _reading("volatile_power_brake_ns")),
}
# Before driver 580.82 the slowdown counters had these ids, and today's were about power smoothing.
_EARLY_IDS = {251: 269, 252: 270, 253: 271, 269: 0, 270: 0, 271: 0}


def _todays_id(node: Node, number: int) -> int:
    if number not in _EARLY_IDS:
        return number
    release = node.driver_version.partition(".")[2].partition(".")[0]
    return _EARLY_IDS[number] if (node.branch, int(release) if release.isdigit() else 0) < (580, 82) else number


def _read(gpu: Gpu, number: int, scope: int) -> tuple[int, int]:
    """The type of the value, and the value."""
    gpu.answer(f"field {number}")
    field = _FIELDS.get(_todays_id(gpu.node, number))
    if field is None or gpu.node.branch < field[0] or number in gpu.reading("missing_fields", ()):
        raise Status(NOT_SUPPORTED)
    _, kind, read = field
    value = read(gpu, scope)
    return kind, value if kind == _ULONGLONG else value & 0xFFFF_FFFF


@api()
def nvmlDeviceGetFieldValues(gpu: Gpu, count: int, out: Pointer) -> None:
    for field in out.to(_Field * count):
        field.time, field.status = time.time_ns() // 1000, 0
        try:
            field.kind, field.value = _read(gpu, field.id, field.scope)
        except Status as status:
            field.status = status.code
