"""The error counters of each NVLink. Blackwell has other ones than the boards before it.

The reading volatile_nvlink_errors has counts by name and link, as in {"crc": {"3": 500}}.
"""

from __future__ import annotations

from ctypes import c_ulonglong

from gpusim.abi import Pointer, api, one_of
from gpusim.boards import BLACKWELL
from gpusim.errors import NOT_SUPPORTED, Status
from gpusim.library.topology import far_end
from gpusim.model import Gpu

# By NVML's field id.
BEFORE_BLACKWELL = {161: "replay", 162: "recovery", 163: "crc"}
FROM_BLACKWELL = {
    206: "malformed_packets",
    207: "buffer_overruns",
    208: "receive",
    209: "remote_receive",
    210: "general_receive",
    211: "link_integrity",
    212: "transmit_discards",
    213: "recovery_succeeded",
    214: "recovery_failed",
    215: "recovery_events",
    219: "effective",
    220: "effective_ber",
    221: "symbol",
    222: "symbol_ber",
}


def link_errors(gpu: Gpu, link: int, name: str) -> int:
    if far_end(gpu, link) is None or (name in FROM_BLACKWELL.values()) != (gpu.board.architecture >= BLACKWELL):
        raise Status(NOT_SUPPORTED)
    return gpu.reading("volatile_nvlink_errors", {}).get(name, {}).get(str(link), 0)


@api()
def nvmlDeviceGetNvLinkErrorCounter(gpu: Gpu, link: int, counter: int, out: Pointer) -> None:
    out.put(link_errors(gpu, link, one_of(counter, ("replay", "recovery", "crc", "crc_data", "ecc_data"))), c_ulonglong)
