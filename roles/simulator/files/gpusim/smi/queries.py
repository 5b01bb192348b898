"""--query-gpu and --query-compute-apps."""

from __future__ import annotations

from typing import Any, Mapping

from .readings import FIELDS, Device, Refusal

# Each field with its unit.
GPU_FIELDS = {"index": "", **{name: field.unit for name, field in FIELDS.items()}}
APP_FIELDS = {"gpu_uuid": "", "gpu_name": "", "gpu_bus_id": "", "pid": "", "process_name": "", "used_gpu_memory": "MiB"}
_GPU_ALIASES = {"gpu_name": "name", "gpu_uuid": "uuid", "gpu_serial": "serial", "gpu_bus_id": "pci.bus_id"}
_APP_ALIASES = {"name": "process_name", "used_memory": "used_gpu_memory"}


def gpus(devices: list[Device], query: str, style: str | None) -> list[str]:
    names = _names(query, GPU_FIELDS, _GPU_ALIASES)
    return _csv(names, GPU_FIELDS, [{name: device.read(name) for name in names} for device in devices], style)


def apps(devices: list[Device], query: str, style: str | None) -> list[str]:
    names = _names(query, APP_FIELDS, _APP_ALIASES)
    rows = [
        {
            **{name: device.read(_GPU_ALIASES[name]) for name in names if name in _GPU_ALIASES},
            "pid": process.pid,
            "process_name": process.name,
            "used_gpu_memory": process.memory_mib,
        }
        for device in devices
        for process in device.processes()
    ]
    return _csv(names, APP_FIELDS, rows, style)


def _names(query: str, known: Mapping[str, str], aliases: Mapping[str, str]) -> list[str]:
    names = [aliases.get(name.strip(), name.strip()) for name in query.split(",")]
    for name in names:
        if name not in known:
            raise Refusal(f'Field "{name}" is not a valid field to query. The simulator has: {", ".join(known)}.')
    return names


def _csv(names: list[str], units: Mapping[str, str], rows: list[dict[str, Any]], style: str | None) -> list[str]:
    options = set((style or "").split(","))
    if "csv" not in options or options - {"csv", "noheader", "nounits"}:
        raise Refusal('A query needs "--format=csv", to which ",noheader" and ",nounits" may be added.')

    def cell(value: Any, unit: str) -> str:
        if value is None:
            return "[N/A]"
        shown = f"{value:.2f}" if isinstance(value, float) else str(value)
        return f"{shown} {unit}" if unit and "nounits" not in options else shown

    header = ", ".join(f"{name} [{units[name]}]" if units[name] else name for name in names)
    body = [", ".join(cell(row[name], units[name]) for name in names) for row in rows]
    return body if "noheader" in options else [header, *body]
