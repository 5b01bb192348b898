"""What a history holds. A record has a `time` and a `kind`, and one about a GPU has its `index` and `uuid`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Dict, Iterable, NamedTuple

from .._base.durations import span
from .._base.values import as_keyword, parse_choice

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu

VERSION = 1
Record = Dict[str, Any]


class Metric(NamedTuple):
    key: str
    group: str
    heading: str
    title: str


THROTTLE = Metric("throttle", "throttling", "THROTTLE", "Throttling")
NUMBERS = (
    Metric("power_w", "power", "POWER_W", "Power, W"),
    Metric("power_peak_w", "power", "PEAK_W", "Peak power, W"),
    Metric("power_limit_w", "power", "LIMIT_W", "Enforced power limit, W"),
    Metric("sm_clock_mhz", "clocks", "SM_MHZ", "SM clock, MHz"),
    Metric("memory_clock_mhz", "clocks", "MEM_MHZ", "Memory clock, MHz"),
    Metric("gpu_util_percent", "utilisation", "GPU_%", "GPU utilisation, %"),
    Metric("memory_util_percent", "utilisation", "MEM_%", "Memory bandwidth utilisation, %"),
    Metric("memory_used_mib", "memory", "USED_MIB", "Memory used, MiB"),
    Metric("temperature_c", "temperature", "TEMP_C", "Temperature, °C"),
    Metric("pcie_rx_mb_s", "pcie", "RX_MB/S", "PCIe received, MB/s"),
    Metric("pcie_tx_mb_s", "pcie", "TX_MB/S", "PCIe sent, MB/s"),
)
METRICS = (*NUMBERS, THROTTLE)
GROUPS = list(dict.fromkeys(metric.group for metric in METRICS))

# The kinds that a reader shows beside `sample`, with their fields. A file also has `header` and `gpu` records.
FIELDS = {
    "xid": ("xid", "gpu_instance", "count"),
    "ecc": ("error", "count"),
    "process": (
        "pid",
        "command",
        "uid",
        "started",
        "seconds",
        "gpu_util_percent",
        "memory_util_percent",
        "max_memory_mib",
    ),
    "note": ("event", "message"),
    "job": (
        "job",
        "attempt",
        "user",
        "uid",
        "account",
        "partition",
        "state",
        "started",
        "seconds",
        "shared",
        "may_lack_gpus",
        "joules",
        "estimated",
        "energy_note",
        "counter_mj",
        "throttled_s",
        "xids",
        "limit_w",
        "locked_mhz",
        "gpu_util_percent",
        "max_memory_mib",
        "mean_sm_clock_mhz",
    ),
}
KINDS = ("sample", *FIELDS)
IDENTITY = ("name", "serial", "pci_bus_id")

_SYNONYMS = {"utilization": "utilisation", "util": "utilisation", "temp": "temperature", "clock": "clocks"}


def record(kind: str, gpu: Gpu | None = None, at: float | None = None, **fields: Any) -> Record:
    moment = round(time.time() if at is None else at, 3)
    return {"time": moment, "kind": kind, **(gpu.entry() if gpu else {}), **fields}


def choose_metrics(raw: Any, where: str) -> list[Metric]:
    """By key or by group, in the order given."""
    names = _words(raw, where, ["all", *GROUPS, *(metric.key for metric in METRICS)])
    return list(dict.fromkeys(m for name in names for m in METRICS if name in ("all", m.group, m.key)))


def choose_kinds(raw: Any, where: str) -> list[str]:
    names = _words(raw, where, ["all", "events", *KINDS])
    return [kind for kind in KINDS if kind in names or "all" in names or ("events" in names and kind != "sample")]


def _words(raw: Any, where: str, allowed: list[str]) -> list[str]:
    items: Iterable[Any] = ["all"] if raw is None else raw if isinstance(raw, list) else [raw]
    given = [as_keyword(part) for item in items for part in str(item).split(",") if part.strip()]
    return [parse_choice(_SYNONYMS.get(name, name), f"An item of {where}", allowed) for name in given or [""]]


def describe(entry: Record) -> str:
    """One line about a record that is not a sample."""
    times = f", {entry['count']} times" if entry.get("count", 1) != 1 else ""
    if entry["kind"] == "xid":
        instance = entry.get("gpu_instance")
        return f"XID {entry.get('xid')}{'' if instance is None else f' in GPU instance {instance}'}{times}"
    if entry["kind"] == "ecc":
        return f"{str(entry.get('error')).replace('_', '-')} ECC error{times}"
    if entry["kind"] == "process":
        who = f" ({entry['command']}, uid {entry.get('uid')})" if entry.get("command") else ""
        use = (
            ("gpu_util_percent", "GPU {}%"),
            ("memory_util_percent", "memory {}%"),
            ("max_memory_mib", "peak {} MiB"),
        )
        figures = "".join(", " + form.format(entry[key]) for key, form in use if entry.get(key) is not None)
        return f"process {entry.get('pid')}{who} ended after {span(entry.get('seconds') or 0)}{figures}"
    return _describe_job(entry) if entry["kind"] == "job" else str(entry.get("message"))


def _describe_job(entry: Record) -> str:
    who = ", ".join(str(entry[key]) for key in ("user", "account") if entry.get(key))
    again = f", restart {entry['attempt']}" if entry.get("attempt") else ""
    length = span(entry.get("seconds") or entry["time"] - (entry.get("started") or 0))
    state = {"running": f"has run for {length}", "no_epilog": "had no epilog"}.get(entry.get("state") or "")
    parts = [f"job {entry.get('job')} ({who}{again}) {state or f'ended after {length}'}"]
    if entry.get("joules") is not None:
        parts.append(f"{'about ' if entry.get('estimated') else ''}{energy(entry['joules'])}")
    elif not state:
        parts.append(f"energy unknown ({entry.get('energy_note')})")
    notes = {
        "shared": "shared board",
        "may_lack_gpus": "may have had other types of GPU too",
        "gpu_util_percent": "GPU {}%",
        "max_memory_mib": "peak {} MiB",
    }
    parts += [
        form.format(entry[key]) for key, form in notes.items() if entry.get(key) is not None and entry[key] is not False
    ]
    parts += [f"{reason} for {span(one)}" for reason, one in (entry.get("throttled_s") or {}).items() if one]
    return ", ".join([*parts, *(f"XID {xid}" for xid in entry.get("xids") or ())])


def energy(joules: float) -> str:
    return f"{joules / 3.6e6:,.2f} kWh" if joules >= 3.6e6 else f"{joules / 3600:.3g} Wh"
