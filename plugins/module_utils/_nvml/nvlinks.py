"""A GPU's NVLinks, as NVML reports them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._base.errors import Unsupported
from .session import INVALID_ARGUMENT, NvmlError

if TYPE_CHECKING:
    from .gpu import Gpu

_MOST_LINKS = 36  # An old binding's own constant would hide the links of a new board.
_SWITCH = 2


def link_states(gpu: Gpu) -> dict[int, bool]:
    """Whether each link is up. A board without NVLink has none."""
    states = {}
    for link in range(_MOST_LINKS):
        try:
            states[link] = bool(gpu.call("GetNvLinkState", link))
        except Unsupported:
            continue  # Some boards have gaps in their numbering.
        except NvmlError as error:
            if error.code == INVALID_ARGUMENT:
                break
            raise
    return states


def leads_to_switch(gpu: Gpu, link: int) -> bool:
    return gpu.call_or_none("GetNvLinkRemoteDeviceType", link) == _SWITCH
