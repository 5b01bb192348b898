"""A GPU's place in the NVSwitch fabric, which NVML tells from Hopper on, whatever the links or MIG do.

The readings fabric_state, fabric_status, fabric_clique, fabric_health (the summary) and fabric_health_mask are NVML's
numbers. A Blackwell on a switch is healthy by default, and a Hopper does not say.
"""

from __future__ import annotations

from ctypes import c_ubyte, c_uint

from gpusim.abi import Pointer, api, structure
from gpusim.boards import BLACKWELL, HOPPER
from gpusim.errors import NOT_SUPPORTED, Status
from gpusim.library.topology import on_switch
from gpusim.model import Gpu

_COMPLETED = 3
_HEALTHY = 1
# Two bits for each condition, where 2 means "false". An HGX board reports only the recovery from an access timeout.
_HGX_MASK, _RACK_MASK = 0b10_00_00_00, 0b10_10_10_10
_SUMMARY_BRANCH = 580
_MEMBERS = {"cluster": c_ubyte * 16, "status": c_uint, "clique": c_uint, "state": c_ubyte}
_Fabric = structure(**_MEMBERS)
_Fabric2 = structure(version=c_uint, **_MEMBERS, mask=c_uint)
_Fabric3 = structure(version=c_uint, **_MEMBERS, mask=c_uint, summary=c_ubyte)


def _membership(gpu: Gpu) -> dict[str, int]:
    if gpu.board.architecture < HOPPER:
        raise Status(NOT_SUPPORTED)
    return {
        "state": gpu.reading("fabric_state", _COMPLETED if on_switch(gpu) else 0),
        "status": gpu.reading("fabric_status", 0),
        "clique": gpu.reading("fabric_clique", 0),
    }


@api(since=525, deprecated=True)
def nvmlDeviceGetGpuFabricInfo(gpu: Gpu, out: Pointer) -> None:
    out.fill(_Fabric, **_membership(gpu))


@api(since=550)
def nvmlDeviceGetGpuFabricInfoV(gpu: Gpu, out: Pointer) -> None:
    layout = out.layout({2: _Fabric2, 3: _Fabric3} if gpu.node.branch >= _SUMMARY_BRANCH else {2: _Fabric2})
    summary, mask = 0, 0
    if gpu.board.architecture >= BLACKWELL and on_switch(gpu):
        summary, mask = _HEALTHY, _RACK_MASK if "c2c" in gpu.board.features else _HGX_MASK
    out.fill(layout, **_membership(gpu), mask=gpu.reading("fabric_health_mask", mask))
    if layout is _Fabric3:
        out.fill(layout, summary=gpu.reading("fabric_health", summary))
