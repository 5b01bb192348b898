"""Takes a GPU's sample. Whatever the board, MIG or a sick driver does not tell is None."""

from __future__ import annotations

import time
from typing import Any, Callable, Sequence

from .._nvml.gpu import Gpu
from .records import METRICS, Metric, Record, record

_POWER, _GPU_UTILISATION, _MEMORY_UTILISATION = 0, 1, 2
_SM_CLOCK, _MEMORY_CLOCK = 1, 2
_PCIE_TX, _PCIE_RX = 0, 1
# Being idle, and running at the clocks that were asked for, are not throttling.
_REASONS = {
    0x4: "power_cap",
    0x8: "hw_slowdown",
    0x10: "sync_boost",
    0x20: "sw_thermal",
    0x40: "hw_thermal",
    0x80: "power_brake",
    0x200: "board_limit",
    0x400: "reliability",
}


class Sampler:
    """Asks only for the groups of the chosen metrics, since a PCIe reading alone takes 20 ms."""

    def __init__(self, interval: float, metrics: Sequence[Metric] = METRICS) -> None:
        self._interval = interval
        self._keys = [metric.key for metric in metrics]
        readers: dict[str, Callable[[Gpu], dict[str, Any]]] = {
            "power": self._power,
            "utilisation": self._utilisation,
            "clocks": _clocks,
            "memory": _memory,
            "temperature": _temperature,
            "pcie": _pcie,
            "throttling": _throttling,
        }
        self._readers = [read for group, read in readers.items() if any(metric.group == group for metric in metrics)]

    def take(self, gpus: list[Gpu]) -> list[Record]:
        now = time.time()
        samples = []
        for gpu in gpus:
            values = {key: value for read in self._readers for key, value in read(gpu).items()}
            samples.append(record("sample", gpu, now, **{key: values[key] for key in self._keys}))
        return samples

    def _buffered(self, gpu: Gpu, kind: int) -> list[int]:
        """The driver's own readings of the last interval, which catch what a single look would miss."""
        answer = gpu.call_or_none("GetSamples", kind, int((time.time() - self._interval) * 1e6))
        return [sample.sampleValue.uiVal for sample in answer[1]] if answer else []

    def _power(self, gpu: Gpu) -> dict[str, Any]:
        readings = self._buffered(gpu, _POWER)
        if not readings:
            now = gpu.call_or_none("GetPowerUsage")
            readings = [] if now is None else [now]
        return {
            "power_w": _thousands(sum(readings) / len(readings) if readings else None),
            "power_peak_w": _thousands(max(readings, default=None)),
            "power_limit_w": _thousands(gpu.call_or_none("GetEnforcedPowerLimit")),
        }

    def _utilisation(self, gpu: Gpu) -> dict[str, Any]:
        def mean(kind: int, field: str) -> int | None:
            readings = self._buffered(gpu, kind)
            if readings:
                return round(sum(readings) / len(readings))
            return getattr(gpu.call_or_none("GetUtilizationRates"), field, None)

        return {
            "gpu_util_percent": mean(_GPU_UTILISATION, "gpu"),
            "memory_util_percent": mean(_MEMORY_UTILISATION, "memory"),
        }


def _thousands(value: float | None) -> float | None:
    return None if value is None else round(value / 1000, 1)


def _clocks(gpu: Gpu) -> dict[str, Any]:
    return {
        "sm_clock_mhz": gpu.call_or_none("GetClockInfo", _SM_CLOCK),
        "memory_clock_mhz": gpu.call_or_none("GetClockInfo", _MEMORY_CLOCK),
    }


def _memory(gpu: Gpu) -> dict[str, Any]:
    # The first version counts the driver's reserve as used.
    version = gpu.nvml.constant("nvmlMemory_v2")
    memory = (version and gpu.call_or_none("GetMemoryInfo", version)) or gpu.call_or_none("GetMemoryInfo")
    return {"memory_used_mib": memory.used >> 20 if memory else None}


def _temperature(gpu: Gpu) -> dict[str, Any]:
    return {"temperature_c": gpu.newest_or_none("GetTemperatureV", "GetTemperature", 0)}


def _pcie(gpu: Gpu) -> dict[str, Any]:
    return {
        "pcie_rx_mb_s": _thousands(gpu.call_or_none("GetPcieThroughput", _PCIE_RX)),
        "pcie_tx_mb_s": _thousands(gpu.call_or_none("GetPcieThroughput", _PCIE_TX)),
    }


def _throttling(gpu: Gpu) -> dict[str, Any]:
    bits = gpu.newest_or_none("GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons")
    return {"throttle": None if bits is None else [name for bit, name in _REASONS.items() if bits & bit]}
