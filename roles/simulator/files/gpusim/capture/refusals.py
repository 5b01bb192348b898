"""The calls and fields that gave an error on a captured GPU, so that the simulated one gives it too."""

from __future__ import annotations

from gpusim.capture import values as v
from gpusim.capture.readings import ECC_COUNTERS
from gpusim.capture.values import Values
from gpusim.errors import NOT_SUPPORTED

_SET_LIMIT = ("SetPowerManagementLimit", "SetPowerManagementLimit_v2")
# Each value, and the calls and fields behind it.
_SOURCES = {
    r"persistence_mode": ("GetPersistenceMode", "SetPersistenceMode"),
    r"accounting_mode": ("GetAccountingMode", "SetAccountingMode"),
    r"compute_mode": ("GetComputeMode", "SetComputeMode"),
    r"minor_number": ("GetMinorNumber",),
    r"serial(_number)?": ("GetSerial",),
    r"vbios_version": ("GetVbiosVersion",),
    r"fan_speed": ("GetFanSpeed",),
    r"performance_state": ("GetPerformanceState",),
    r"clocks/graphics(_clock)?": ("GetClockInfo",),
    r"max_clocks/graphics(_clock)?": ("GetMaxClockInfo",),
    r"supported_clocks": ("GetSupportedMemoryClocks", "GetSupportedGraphicsClocks"),
    r"applications_clocks/graphics(_clock)?": ("GetApplicationsClock", "SetApplicationsClocks"),
    r"ecc_errors/channel_repair_pending": ("GetRepairStatus",),
    r"ecc_errors/unrepairable_memory": ("GetUnrepairableMemoryFlag_v1",),
    r"fabric/state": ("GetGpuFabricInfo", "GetGpuFabricInfoV"),
    r"pci/(tx_util|tx_throughput)": ("GetPcieThroughput",),
    v.MEMORY: ("GetMemoryInfo", "GetMemoryInfo_v2"),
    v.ECC_MODE: ("GetEccMode",),
    v.MIG_MODE: ("GetMigMode",),
    v.RECOVERY: ("field 230",),
    v.RETIREMENT: ("GetRetiredPages", "GetRetiredPagesPendingStatus"),
    v.TEMPERATURE: ("GetTemperature", "GetTemperatureV"),
    v.MARGIN: ("GetMarginTemperature",),
    v.MEMORY_TEMPERATURE: ("field 82",),
    v.TOP_GENERATION: ("GetMaxPcieLinkGeneration",),
    v.CURRENT_GENERATION: ("GetCurrPcieLinkGeneration",),
    v.TOP_WIDTH: ("GetMaxPcieLinkWidth",),
    v.CURRENT_WIDTH: ("GetCurrPcieLinkWidth",),
    v.REPLAYS: ("GetPcieReplayCounter", "field 94"),
    v.REASONS + "(/.+)?": ("GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons"),
    v.REASONS + "_counters(/.+)?": ("GetViolationStatus", "field 74", "field 75", "field 269", "field 270"),
    v.POWER + v.DRAW: ("GetPowerUsage",),
    v.POWER + v.REQUESTED_LIMIT: ("GetPowerManagementLimit", *_SET_LIMIT),
    v.POWER + "(current|enforced)_power_limit": ("GetEnforcedPowerLimit",),
    v.POWER + "default_power_limit": ("GetPowerManagementDefaultLimit",),
    v.POWER + "min_power_limit": ("GetPowerManagementLimitConstraints", *_SET_LIMIT),
}
# MIG or ECC mode can hide these. The model hides them too, and shows them again when the mode changes.
_HIDDEN_BY_MIG = {
    v.UTILIZATION: ("GetUtilizationRates",),
    v.REMAPPING: ("GetRemappedRows", "field 142", "field 143", "field 144", "field 145"),
    r"remapped_rows/\w+_histogram(/.+)?": ("GetRowRemapperHistogram",),
}
_HIDDEN_WITHOUT_ECC = {
    f"ecc_errors/volatile/({'|'.join(ECC_COUNTERS.values())})": ("GetTotalEccErrors",),
    v.SRAM_THRESHOLD: ("GetSramEccErrorStatus",),
}


def read_refusals(values: Values) -> dict[str, int]:
    hidden = {
        *(_HIDDEN_BY_MIG if values.switch(v.MIG_MODE) else ()),
        *(() if values.switch(v.ECC_MODE) else _HIDDEN_WITHOUT_ECC),
    }
    refusals: dict[str, int] = {}
    for pattern, calls in {**_SOURCES, **_HIDDEN_BY_MIG, **_HIDDEN_WITHOUT_ECC}.items():
        code = values.error(pattern)
        if code and not (code == NOT_SUPPORTED and pattern in hidden):
            refusals.update(dict.fromkeys(calls, code))
    return refusals
