"""What a reset or a reboot would wipe out, and a vendor asks for. A part that cannot be had never costs the others."""

from __future__ import annotations

import base64
import contextlib
import re
import shutil
import socket
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, TypedDict, TypeVar

from .._base.durations import timestamp
from .._base.errors import GpuFleetError
from .._base.files import read_bytes
from .._base.process import run_program
from .._base.sysfs import attribute, sys_dir
from .._health import kernel_log, ledger
from .._health.run import examine
from .._monitor.info import history_info
from .._nvml.gpu import Gpu, discover
from .._nvml.session import NVML_ERRORS, Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .options import RepairOptions
from .reset_rules import nvidia_smi

if TYPE_CHECKING:
    from .._health.findings import Health
    from .case import Case

T = TypeVar("T")

BUG_REPORT = "nvidia-bug-report.sh"
MAX_BUG_REPORT = 64 << 20
MAX_KERNEL_LINES = 5000
_KERNEL_LINE = re.compile(r"NVRM|nvidia|pcieport|AER:|Hardware Error|\bmce:", re.IGNORECASE)
_CORRECTED, _UNCORRECTED, _VOLATILE, _AGGREGATE = 0, 1, 0, 1
_VERSIONS = {
    "part_number": "GetBoardPartNumber",
    "vbios": "GetVbiosVersion",
    "inforom": "GetInforomImageVersion",
    "gsp_firmware": "GetGspFirmwareVersion",
}
_COUNTERS: dict[str, Callable[[Gpu], Any]] = {
    "ecc_corrected_since_reset": lambda gpu: gpu.call("GetTotalEccErrors", _CORRECTED, _VOLATILE),
    "ecc_uncorrected_since_reset": lambda gpu: gpu.call("GetTotalEccErrors", _UNCORRECTED, _VOLATILE),
    "ecc_corrected_in_all": lambda gpu: gpu.call("GetTotalEccErrors", _CORRECTED, _AGGREGATE),
    "ecc_uncorrected_in_all": lambda gpu: gpu.call("GetTotalEccErrors", _UNCORRECTED, _AGGREGATE),
    "remapped_rows": lambda gpu: sum(gpu.call("GetRemappedRows")[:2]),
    "remap_pending": lambda gpu: gpu.call("GetRemappedRows")[2],
    "remap_failed": lambda gpu: gpu.call("GetRemappedRows")[3],
    "retired_pages": lambda gpu: sum(len(gpu.call("GetRetiredPages", cause)) for cause in (0, 1)),
    "pcie_replays": lambda gpu: gpu.call("GetPcieReplayCounter"),
}


class Board(TypedDict):
    index: int
    uuid: str | None
    name: str | None
    serial: str | None
    pci_bus_id: str | None
    error: str | None
    versions: dict[str, str]
    counters: dict[str, int]


class Facts(TypedDict):
    """`gaps` says, for each part that could not be had, why."""

    time: str
    hostname: str
    machine: dict[str, str]
    driver_version: str | None
    health: Health | None
    gpus: list[Board]
    ledger: dict[str, Any] | None
    history: dict[str, Any] | None
    kernel_lines: list[str]
    gaps: dict[str, str]


class Evidence(TypedDict):
    """`files` has each content in Base64."""

    facts: Facts
    files: dict[str, str]


def stage_of(case: Case) -> str:
    return f"{len(case.attempts) + 1:02}-" + (f"after-{case.attempts[-1]['remedy']}" if case.attempts else "fault")


def collect(nvml_options: NvmlOptions, options: RepairOptions, seconds: float) -> Evidence:
    """`seconds` limits the bug report, and 0 leaves it out."""
    gaps: dict[str, str] = {}

    def part(name: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except GpuFleetError as error:
            gaps[name] = str(error)
            return None

    lines = part("kernel log", _kernel_lines) or []  # First, since every look at a sick GPU may add to it.
    health = part("health", lambda: examine(nvml_options, dict(options.health)))
    driver, gpus = part("GPUs", lambda: with_nvml(nvml_options, _boards, isolate=True)) or (None, [])
    facts: Facts = {
        "time": timestamp(time.time()),
        "hostname": socket.gethostname(),
        "machine": _machine(),
        "driver_version": driver or attribute(sys_dir() / "module/nvidia/version"),
        "health": health,
        "gpus": gpus,
        "ledger": part("ledger", lambda: ledger.load().document()),
        "history": part("history", lambda: history_info({"since": "2h", "points": 60})),
        "kernel_lines": lines,
        "gaps": gaps,
    }
    query = [*nvidia_smi(options.driver_root), "-q"]
    files = {
        "nvidia-smi.txt": part("nvidia-smi -q", lambda: run_program(query, seconds=nvml_options.timeout).encode()),
        "nvidia-bug-report.log.gz": part(BUG_REPORT, lambda: _bug_report(seconds, gaps)),
    }
    return {"facts": facts, "files": {name: base64.b64encode(data).decode() for name, data in files.items() if data}}


def _kernel_lines() -> list[str]:
    lines = []
    for record in filter(_KERNEL_LINE.search, kernel_log.text().splitlines()):
        found = re.match(r"[0-9]+,[0-9]+,([0-9]+)[^;]*;(.*)", record)
        lines += [f"[{int(found[1]) / 1e6:.6f}] {found[2]}"] if found else []
    # In a storm, the first lines have the cause.
    half = MAX_KERNEL_LINES // 2
    return lines if len(lines) <= MAX_KERNEL_LINES else [*lines[:half], "[...]", *lines[-half:]]


def _machine() -> dict[str, str]:
    names = ("sys_vendor", "product_name", "product_serial", "bios_version")
    found = {name: attribute(sys_dir() / "class/dmi/id" / name) for name in names}
    found["kernel"] = attribute(Path("/proc/sys/kernel/osrelease"))
    return {name: value for name, value in found.items() if value}


def _boards(nvml: Nvml) -> tuple[str | None, list[Board]]:
    return nvml.driver_version, [_board(gpu) for gpu in discover(nvml)]


def _board(gpu: Gpu) -> Board:
    versions, counters = {}, {}
    for name, call in () if gpu.error else _VERSIONS.items():
        with contextlib.suppress(*NVML_ERRORS):
            versions[name] = gpu.call(call)
    for name, read in () if gpu.error else _COUNTERS.items():
        with contextlib.suppress(*NVML_ERRORS):
            counters[name] = int(read(gpu))
    return {
        "index": gpu.index,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "serial": gpu.serial,
        "pci_bus_id": gpu.pci_bus_id,
        "error": gpu.error,
        "versions": versions,
        "counters": counters,
    }


def _bug_report(seconds: float, gaps: dict[str, str]) -> bytes | None:
    """What the script wrote before it failed or hung is kept too."""
    if not seconds or not shutil.which(BUG_REPORT):
        raise GpuFleetError("it is not on the node's PATH" if seconds else "gpu_repair_bug_report_timeout is 0")
    with tempfile.TemporaryDirectory() as folder:
        try:
            run_program([BUG_REPORT, "--output-file", "report.log"], seconds=seconds, cwd=folder)
        except GpuFleetError as error:
            gaps[BUG_REPORT] = str(error)
        # It leaves the file uncompressed where there is no gzip.
        written = next(Path(folder).glob("report.log*"), None)
        return read_bytes(written, MAX_BUG_REPORT) if written else None
