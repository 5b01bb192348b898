"""DCGM Exporter's counters file."""

from __future__ import annotations

import re
from typing import Any, Dict, Tuple

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import check_keys, did_you_mean, parse_choice, quoted
from .fields import FROM_4_6, PORTABLE

Counters = Dict[str, Tuple[str, str]]  # The type and the help of each field.
_TYPES = ["gauge", "counter", "histogram", "summary", "label"]

# The fields that the exporter has under the operator. A file replaces them, so one that extends must repeat them.
DEFAULT: Counters = {
    "DCGM_FI_DEV_SM_CLOCK": ("gauge", "Clock of the SMs in MHz"),
    "DCGM_FI_DEV_MEM_CLOCK": ("gauge", "Clock of the memory in MHz"),
    "DCGM_FI_DEV_MEMORY_TEMP": ("gauge", "Temperature of the memory in Celsius"),
    "DCGM_FI_DEV_GPU_TEMP": ("gauge", "Temperature of the GPU in Celsius"),
    "DCGM_FI_DEV_POWER_USAGE": ("gauge", "Power drawn in watts"),
    "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": ("counter", "Energy used in millijoules"),
    "DCGM_FI_DEV_PCIE_REPLAY_COUNTER": ("counter", "PCIe replays"),
    "DCGM_FI_DEV_GPU_UTIL": ("gauge", "Percent of time with a kernel running"),
    "DCGM_FI_DEV_MEM_COPY_UTIL": ("gauge", "Percent of time with memory traffic"),
    "DCGM_FI_DEV_ENC_UTIL": ("gauge", "Percent of time with the encoder busy"),
    "DCGM_FI_DEV_DEC_UTIL": ("gauge", "Percent of time with the decoder busy"),
    "DCGM_FI_DEV_XID_ERRORS": ("gauge", "Number of the latest XID"),
    "DCGM_FI_DEV_FB_FREE": ("gauge", "Free memory in MiB"),
    "DCGM_FI_DEV_FB_USED": ("gauge", "Used memory in MiB"),
    "DCGM_FI_DEV_FB_RESERVED": ("gauge", "Reserved memory in MiB"),
    "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL": ("counter", "Traffic over all NVLinks"),
    "DCGM_FI_DEV_VGPU_LICENSE_STATUS": ("gauge", "State of the vGPU licence"),
    "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS": ("counter", "Rows remapped after uncorrectable errors"),
    "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS": ("counter", "Rows remapped after correctable errors"),
    "DCGM_FI_DEV_ROW_REMAP_FAILURE": ("gauge", "1 if a row could not be remapped"),
    "DCGM_FI_DRIVER_VERSION": ("label", "Version of the driver"),
    "DCGM_FI_PROF_GR_ENGINE_ACTIVE": ("gauge", "Share of time with the compute engine active"),
    "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": ("gauge", "Share of cycles with the tensor cores active"),
    "DCGM_FI_PROF_DRAM_ACTIVE": ("gauge", "Share of cycles with memory traffic"),
    "DCGM_FI_PROF_PCIE_TX_BYTES": ("gauge", "Bytes a second sent over PCIe"),
    "DCGM_FI_PROF_PCIE_RX_BYTES": ("gauge", "Bytes a second received over PCIe"),
}


def read_counters(items: list[Any], extend: bool, has_dcgm_4_6: bool, role: str) -> Counters:
    """From the role's variables `counters` and `counters_mode`."""
    if not items and not extend:
        raise Invalid(f"{role}_counters_mode is replace, but {role}_counters is empty. List the counters.")
    counters = dict(DEFAULT) if extend else {}
    for position, item in enumerate(items):
        where = f"{role}_counters[{position}]"
        given = item if isinstance(item, dict) else {"name": item}
        check_keys(given, ["name", "type", "help"], where)
        name = _field(given.get("name"), has_dcgm_4_6, where)
        kind, text = DEFAULT.get(name, ("gauge", name))
        text = str(given.get("help") or "").strip() or text
        if re.search(r'[,"\x00-\x1f]', text):
            raise Invalid(
                f"{where} has the help {quoted(text)}, which would stop the exporter. "
                "Allowed: one line with no comma or double quote."
            )
        counters[name] = (parse_choice(given.get("type") or kind, f"{where}.type", _TYPES), text)
    return counters


def _field(raw: Any, has_dcgm_4_6: bool, where: str) -> str:
    known = PORTABLE | FROM_4_6 if has_dcgm_4_6 else PORTABLE
    by_upper = {name.upper(): name for name in known}
    name = str(raw).strip().upper()
    if name in by_upper:
        return by_upper[name]
    if name in FROM_4_6:
        raise Invalid(f"{where} is {name}, which needs DCGM 4.6 and so GPU Operator v26.7.{did_you_mean(name, known)}")
    raise Invalid(f"{where} {quoted(raw)} is not the name of a DCGM field.{did_you_mean(name[:100], known)}")


def document(counters: Counters) -> str:
    return "".join(f"{name},{kind},{text}\n" for name, (kind, text) in counters.items())
