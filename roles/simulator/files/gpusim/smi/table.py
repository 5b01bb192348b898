"""The default view, in the layout of driver 575 whatever the simulated driver."""

from __future__ import annotations

import time

import pynvml

from .readings import Device, text

_WIDTH = 89
_FRAME = f"+{'-' * _WIDTH}+"
_RULE = f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+"
_GPU_HEAD = """\
|-----------------------------------------+------------------------+----------------------+
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|"""
_PROCESS_HEAD = """\
| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|        ID   ID                                                               Usage      |
|=========================================================================================|"""


def lines(devices: list[Device]) -> list[str]:
    driver = text(pynvml.nvmlSystemGetDriverVersion())
    major, rest = divmod(pynvml.nvmlSystemGetCudaDriverVersion(), 1000)
    title = f" NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: {major}.{rest // 10}"
    processes = [row for device in devices for row in _processes(device)]
    return [
        time.ctime(),
        _FRAME,
        f"|{title:<{_WIDTH}}|",
        *_GPU_HEAD.splitlines(),
        *(row for device in devices for row in _gpu(device)),
        "",
        _FRAME,
        *_PROCESS_HEAD.splitlines(),
        *(processes or [f"|{'  No running processes found':<{_WIDTH}}|"]),
        _FRAME,
    ]


def _gpu(device: Device) -> list[str]:
    def cell(field: str, unit: str = "") -> str:
        value = device.read(field)
        return "N/A" if value is None else f"{round(value) if isinstance(value, float) else value}{unit}"

    name = cell("name")
    name = name if len(name) <= 27 else name[:24] + "..."
    persistence = "On" if cell("persistence_mode") == "Enabled" else "Off"
    ecc = "Off" if cell("ecc.mode.current") == "Disabled" else cell("ecc.errors.uncorrected.volatile.total")
    state = f"{cell('fan.speed', '%'):>3} {cell('temperature.gpu', 'C'):>5} {cell('pstate'):>5}"
    power = f"{cell('power.draw', 'W')} / {cell('power.limit', 'W'):>5}"
    memory = f"{cell('memory.used', 'MiB')} / {cell('memory.total', 'MiB'):>9}"
    mode = cell("compute_mode").replace("Exclusive_", "E. ")
    return [
        f"| {device.index:>3}  {name:<27} {persistence:>6} | {cell('pci.bus_id'):>18} Off | {ecc:>20} |",
        f"| {state} {power:>23} | {memory:>22} | {cell('utilization.gpu', '%'):>7} {mode:>12} |",
        f"|{'':41}|{'':24}| {cell('mig.mode.current'):>20} |",
        _RULE,
    ]


def _processes(device: Device) -> list[str]:
    rows = []
    for process in device.processes():
        name = process.name if len(process.name) <= 35 else "..." + process.name[-32:]
        memory = "N/A" if process.memory_mib is None else f"{process.memory_mib}MiB"
        rows.append(f"| {device.index:>4}   N/A  N/A {process.pid:>15}      C   {name:<35} {memory:>10} |")
    return rows
