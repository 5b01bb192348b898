"""What NVML sees of a GPU while one test loads it."""

from __future__ import annotations

from typing import Any, Iterator

from .._health.check import Problem
from .._health.findings import FAIL, NONE, RESET, WARN
from .._nvml.gpu import Gpu
from .cuda import CannotRun
from .floors import Clocks

_SM_CLOCK, _MEMORY_CLOCK = 1, 2
_CORE_SENSOR = 0
_CORRECTED, _UNCORRECTED, _VOLATILE = 0, 1, 0
# A power limit and set clocks are the site's choice, and no fault.
_THROTTLING = {
    0x20: Problem(WARN, NONE, "Under load the driver lowered its clocks because of heat. Check the cooling."),
    0x40: Problem(FAIL, NONE, "Under load heat put it into hardware slowdown. Check the cooling."),
    0x80: Problem(FAIL, NONE, "Under load the power brake put it into hardware slowdown. Check the power supplies."),
}
# For each counter: the call that reads it, the rise that one test may show, and what a higher one means.
_COUNTERS: dict[str, tuple[tuple[Any, ...], int, str, str]] = {
    "Uncorrected ECC errors": (("GetTotalEccErrors", _UNCORRECTED, _VOLATILE), 0, FAIL, RESET),
    "Corrected ECC errors": (("GetTotalEccErrors", _CORRECTED, _VOLATILE), 100, WARN, NONE),
    "PCIe replays": (("GetPcieReplayCounter",), 100, WARN, NONE),
}


class Sensors:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._before = self._counters()
        self._reasons = 0
        self._watts = 0.0
        self._degrees = 0

    def _counters(self) -> dict[str, int | None]:
        return {name: self._gpu.call_or_none(*call) for name, (call, *_) in _COUNTERS.items()}

    def sample(self) -> Clocks:
        """Raises CannotRun if the GPU has a process beside this one, so that a job gets it to itself."""
        ask, newest = self._gpu.call_or_none, self._gpu.newest_or_none
        # By number, because in a container the driver's process ids are not ours.
        if len({process.pid for process in ask("GetComputeRunningProcesses") or ()}) > 1:
            raise CannotRun("A job started on it, so the test stopped.")
        self._reasons |= newest("GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons") or 0
        self._degrees = max(self._degrees, newest("GetTemperatureV", "GetTemperature", _CORE_SENSOR) or 0)
        self._watts = max(self._watts, (ask("GetPowerUsage") or 0) / 1000)
        return Clocks(
            ask("GetClockInfo", _SM_CLOCK), ask("GetMaxClockInfo", _SM_CLOCK), ask("GetClockInfo", _MEMORY_CLOCK)
        )

    @property
    def peaks(self) -> str:
        return f"At most {round(self._watts) or '?'} W and {self._degrees or '?'} C."

    def problems(self) -> Iterator[Problem]:
        yield from (problem for bit, problem in _THROTTLING.items() if self._reasons & bit)
        for name, after in self._counters().items():
            before, (_, allowed, severity, remedy) = self._before[name], _COUNTERS[name]
            if before is not None and after is not None and after - before > allowed:
                yield Problem(severity, remedy, f"{name} rose by {after - before} during the test.")
