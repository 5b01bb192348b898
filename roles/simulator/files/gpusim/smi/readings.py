"""What nvidia-smi shows of a GPU, by the names of its query fields."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, NamedTuple

import pynvml

MIB = 1 << 20
BAD_ARGUMENT = 2
_ABSENT = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
_COMPUTE_MODES = {0: "Default", 2: "Prohibited", 3: "Exclusive_Process"}


class Refusal(Exception):
    """A message and the exit status that goes with it."""

    def __init__(self, message: str, status: int = BAD_ARGUMENT) -> None:
        super().__init__(message)
        self.status = status


class Field(NamedTuple):
    read: Callable[[Any], Any]
    unit: str = ""


def text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _switch(value: int) -> str:
    return "Enabled" if value else "Disabled"


FIELDS = {
    "name": Field(pynvml.nvmlDeviceGetName),
    "uuid": Field(pynvml.nvmlDeviceGetUUID),
    "serial": Field(pynvml.nvmlDeviceGetSerial),
    "pci.bus_id": Field(lambda gpu: pynvml.nvmlDeviceGetPciInfo(gpu).busId),
    "driver_version": Field(lambda gpu: pynvml.nvmlSystemGetDriverVersion()),
    "persistence_mode": Field(lambda gpu: _switch(pynvml.nvmlDeviceGetPersistenceMode(gpu))),
    "compute_mode": Field(lambda gpu: _COMPUTE_MODES[pynvml.nvmlDeviceGetComputeMode(gpu)]),
    "ecc.mode.current": Field(lambda gpu: _switch(pynvml.nvmlDeviceGetEccMode(gpu)[0])),
    "ecc.mode.pending": Field(lambda gpu: _switch(pynvml.nvmlDeviceGetEccMode(gpu)[1])),
    "ecc.errors.uncorrected.volatile.total": Field(
        lambda gpu: pynvml.nvmlDeviceGetTotalEccErrors(
            gpu, pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
        )
    ),
    "mig.mode.current": Field(lambda gpu: _switch(pynvml.nvmlDeviceGetMigMode(gpu)[0])),
    "mig.mode.pending": Field(lambda gpu: _switch(pynvml.nvmlDeviceGetMigMode(gpu)[1])),
    "memory.total": Field(lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).total // MIB, "MiB"),
    "memory.used": Field(lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).used // MIB, "MiB"),
    "memory.free": Field(lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).free // MIB, "MiB"),
    "utilization.gpu": Field(lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu, "%"),
    "utilization.memory": Field(lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).memory, "%"),
    "temperature.gpu": Field(lambda gpu: pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU)),
    "fan.speed": Field(pynvml.nvmlDeviceGetFanSpeed, "%"),
    "pstate": Field(lambda gpu: f"P{pynvml.nvmlDeviceGetPerformanceState(gpu)}"),
    "power.draw": Field(lambda gpu: pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000, "W"),
    "power.limit": Field(lambda gpu: pynvml.nvmlDeviceGetPowerManagementLimit(gpu) / 1000, "W"),
}


class Process(NamedTuple):
    pid: int
    memory_mib: int | None

    @property
    def name(self) -> str:
        try:
            command = Path(f"/proc/{self.pid}/cmdline").read_bytes()
        except OSError:
            command = b""
        return text(command.partition(b"\0")[0]) or "[Not Found]"


class Device:
    def __init__(self, index: int) -> None:
        self.index = index

    def _ask(self, question: Callable[[Any], Any]) -> Any:
        try:
            return text(question(pynvml.nvmlDeviceGetHandleByIndex(self.index)))
        except pynvml.NVMLError as error:
            if vars(error)["value"] not in _ABSENT:
                raise
            return None

    def read(self, field: str) -> Any:
        """The value, or None where the board or the driver has none."""
        return self.index if field == "index" else self._ask(FIELDS[field].read)

    def answers_to(self, name: str) -> bool:
        name = name.strip().lower()
        if name.lstrip("-").isdigit():
            return name == str(self.index)
        bus_id = self.read("pci.bus_id").lower()
        return name in (self.read("uuid").lower(), bus_id, bus_id[4:])

    def processes(self) -> list[Process]:
        return [
            Process(each.pid, None if each.usedGpuMemory is None else each.usedGpuMemory // MIB)
            for each in self._ask(pynvml.nvmlDeviceGetComputeRunningProcesses) or []
        ]
