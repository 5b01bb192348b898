"""What a captured GPU's sensors and counters say, by the names of the library's readings."""

from __future__ import annotations

import re
from typing import Any

from gpusim.capture import values as v
from gpusim.capture.values import Values
from gpusim.errors import TEXTS, UNKNOWN

_COUNTS = {
    "temperature": v.TEMPERATURE,
    "memory_temperature": v.MEMORY_TEMPERATURE,
    "fan_percent": r"fan_speed",
    "volatile_other_memory_mib": r"fb_memory_usage/used",
    "jobless_graphics_clock": r"clocks/graphics(_clock)?",
    "jobless_memory_clock": r"clocks/(mem_clock|memory)",
    "pcie_slot_generation": v.TOP_GENERATION,
    "pcie_slot_width": v.TOP_WIDTH,
    "volatile_pcie_replays": v.REPLAYS,
    "retired_pages_corrected": r"retired_pages/(multiple_single_bit_retirement/retired_count|single_bit_ecc)",
    "retired_pages_uncorrected": r"retired_pages/(double_bit_retirement/retired_count|double_bit_ecc)",
    "remapped_rows_corrected": r"remapped_rows/(remapped_row_corr|correctable_error)",
    "remapped_rows_uncorrected": r"remapped_rows/(remapped_row_unc|uncorrectable_error)",
    "fabric_clique": r"fabric/clique_?id",
}
_FLAGS = {
    "sram_threshold_exceeded": v.SRAM_THRESHOLD,
    "unrepairable_memory": r"ecc_errors/unrepairable_memory",
    "volatile_repair_pending": r"ecc_errors/channel_repair_pending",
    "volatile_cluster_repair_pending": r"ecc_errors/tpc_repair_pending",
    "volatile_retirement_pending": v.RETIREMENT,
    "volatile_remap_pending": v.REMAPPING,
    "remap_failed": r"remapped_rows/(remapped_row_failure|remapping_failure_occurred)",
}
_MICROSECONDS = {
    "volatile_power_violation_ns": r"sw_power_cap(ping)?",
    "volatile_thermal_violation_ns": r"sw_therm(al)?_slowdown",
    "volatile_hardware_thermal_ns": r"hw_therm(al)?_slowdown",
    "volatile_power_brake_ns": r"hw_power_brak(e|ing)",
}
_IDLE = 0x1
_REASONS = {
    _IDLE: r"(gpu_)?idle",
    0x2: r"applications_clocks_setting",
    0x4: r"sw_power_cap",
    0x8: r"hw_slowdown",
    0x10: r"sync_boost",
    0x20: r"sw_thermal_slowdown",
    0x40: r"hw_thermal_slowdown",
    0x80: r"hw_power_brake_slowdown",
    0x100: r"display_clocks?_setting",
}
ECC_COUNTERS = {
    "corrected": r"([sd]ram_correctable|single_bit/total)",
    "uncorrected": r"([sd]ram_uncorrectable\w*|double_bit/total)",
}
# NVML's recovery actions, by a word of what nvidia-smi prints. The first that matches counts.
_RECOVERY_WORDS = {"none": 0, "p2p": 3, "drain": 4, "imex": 5, "bus": 6, "system": 7, "reboot": 2, "reset": 1}
_UNKNOWN_RECOVERY = 99
_VIRTUALIZATION = {"none": 0, "pass through": 1, "vgpu": 2, "host vgpu": 3, "host vsga": 4}
_FABRIC_STATES = {"not started": 1, "in progress": 2, "completed": 3}
_FABRIC_SUMMARIES = {"healthy": 1, "unhealthy": 2, "limited capacity": 3}
# Where each condition lies in the health mask. There 1 means true and 2 false.
_FABRIC_CONDITIONS = {
    "bandwidth": 0,
    "route_recovery_in_progress": 2,
    "route_unhealthy": 4,
    "access_timeout_recovery": 6,
    "partition_assigned": 12,
}
_TRUTH = {"true": 1, "degraded": 1, "yes": 1, "false": 2, "full": 2, "no": 2}
_MISCONFIGURATIONS = {"none": 1, "guid": 2, "chassis": 3, "partition": 4, "nvlink": 5, "f(irm)?w": 6, "location": 7}
_OTHER_MISCONFIGURATION, _MISCONFIGURATION_SHIFT = 8, 8


def read_readings(values: Values) -> dict[str, Any]:
    state = re.fullmatch("p([0-9]{1,2})", (values.text("performance_state") or "").lower())
    found = {
        **{name: values.integer(pattern) for name, pattern in _COUNTS.items()},
        **{name: values.switch(pattern) for name, pattern in _FLAGS.items()},
        "vbios": (values.text("vbios_version") or "")[:31] or None,
        "virtualization": values.choice("gpu_virtualization_mode/virtualization_mode", _VIRTUALIZATION),
        "jobless_performance_state": int(state[1]) if state else None,
        "volatile_recovery_action": _by_word(values.text(v.RECOVERY), _RECOVERY_WORDS, _UNKNOWN_RECOVERY),
        **_power(values),
        **_activity(values),
        **_memory(values),
        **_fabric(values),
    }
    rollovers = values.integer(r"pci/(replay_rollover_counter|replay_number_rollovers)")
    if rollovers:
        found["volatile_pcie_errors"] = {"replay_rollovers": rollovers}
    return {name: value for name, value in found.items() if value is not None}


def _by_word(text: str | None, numbers: dict[str, int], other: int) -> int | None:
    if text is None:
        return None
    return next((number for word, number in numbers.items() if re.search(word, text.lower())), other)


def _power(values: Values) -> dict[str, Any]:
    requested = values.number(v.POWER + v.REQUESTED_LIMIT)
    enforced = values.number(v.POWER + "(current|enforced)_power_limit")
    found = {
        "wanted_watts": values.number(v.POWER + v.DRAW),
        "module_watts": values.number(v.MODULE_POWER + v.DRAW),
        "out_of_band_watts": enforced if requested and enforced and enforced < requested else None,
    }
    for name, pattern in _MICROSECONDS.items():
        total = values.integer(f"{v.REASONS}_counters/({v.REASONS}_counters_)?{pattern}")
        found[name] = total and total * 1000
    return found


def _activity(values: Values) -> dict[str, Any]:
    """What merely says that the GPU is idle is left to the model, so that a simulated job can make it busy."""
    busy = values.integer(v.UTILIZATION) or None
    reasons = sum(
        bit
        for bit, name in _REASONS.items()
        if values.choice(
            rf"{v.REASONS}/(hw_slowdown/|clocks_\w+_reason_)?{name}", {"active": True, "not active": False}
        )
    )
    generation = values.integer(v.CURRENT_GENERATION)
    return {
        "volatile_utilization": busy,
        "clock_event_reasons": None if reasons == (0 if busy else _IDLE) else reasons,
        "pcie_idle_generation": generation,
        "pcie_generation": generation if busy and generation != values.integer(v.TOP_GENERATION) else None,
    }


def _memory(values: Values) -> dict[str, Any]:
    found: dict[str, Any] = {
        f"{span}_ecc_{kind}": int(sum(values.numbers(f"ecc_errors/{span}/{pattern}"))) or None
        for span in ("volatile", "aggregate")
        for kind, pattern in ECC_COUNTERS.items()
    }
    banks = [values.integer(v.HISTOGRAM + name) for name in ("max", "high", "partial", "low", "none")]
    if None not in banks:
        found["remap_histogram"] = banks
    if values.switch(v.MIG_MODE) and values.sections("(mig_devices/)?mig_device") and values.supported(v.REMAPPING):
        found["remap_with_mig"] = True
    return found


def _fabric(values: Values) -> dict[str, Any]:
    if not values.printed("fabric/state"):
        return {}
    # The status is itself the text of an NVML error.
    codes = {"n/a": 0, **{text.lower(): code for code, text in TEXTS.items()}}
    mask = sum((values.choice(f"fabric/health/{name}", _TRUTH) or 0) << at for name, at in _FABRIC_CONDITIONS.items())
    wrong = _by_word(values.text("fabric/health/incorrect_configuration"), _MISCONFIGURATIONS, _OTHER_MISCONFIGURATION)
    return {
        "fabric_state": values.choice("fabric/state", _FABRIC_STATES) or 0,
        "fabric_status": codes.get((values.printed("fabric/status") or "n/a").strip("[]").lower(), UNKNOWN),
        "fabric_health": values.choice("fabric/health/summary", _FABRIC_SUMMARIES) or 0,
        "fabric_health_mask": mask | (wrong or 0) << _MISCONFIGURATION_SHIFT,
    }
