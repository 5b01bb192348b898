"""DCGM's host engine, and the exporter that reads from it."""

from __future__ import annotations

import contextlib
import hashlib
import re
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .._base import maintenance_record, systemd
from .._base.dcgm_record import ENGINE, EXPORTER, RECORD
from .._base.edits import File
from .._base.errors import GpuFleetError, Invalid
from .._base.install import Installed, Unit, install
from .._base.paths import UNIT_FOLDER
from .._base.polling import poll
from .._base.process import run_unchecked
from .._base.values import is_blank, quoted
from .packages import EXPORTER_PACKAGE, VERSION_3

COUNTERS = Path("/etc/dcgm-exporter/gpufleet-counters.csv")
DROP_IN = UNIT_FOLDER / f"{EXPORTER}.d/gpufleet.conf"
START_SECONDS = 60
_HEADER = "# Written by the Ansible role gpufleet.nvidia.dcgm, which overwrites edits.\n"
# It shares the host engine with dcgmi, since only one engine at a time gets a GPU's profiling counters.
_DROP_IN_TEXT = """{header}[Service]
ExecStart=
ExecStart=/usr/bin/dcgm-exporter -f {counters} -a {address} -r localhost:5555
Restart=on-failure
RestartSec=10
"""


class Address(NamedTuple):
    """An empty host is each of the node's addresses."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse_address(value: Any) -> Address:
    text = ":9400" if is_blank(value) else str(value).strip()
    match = re.fullmatch(r"(?:([A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:]+\])?:)?([0-9]{1,5})", text, re.ASCII)
    if not match or not 0 < int(match[2]) < 65536:
        raise Invalid(f"dcgm_exporter_address is {quoted(value)}. Allowed: a port, or an address and a port.")
    return Address(match[1] or "", int(match[2]))


def start(counters: str, address: Address, check: bool) -> Installed:
    """Without `counters` there is no exporter."""
    record = RECORD.load() or {"packages": [], "running": ""}
    drop_in = _DROP_IN_TEXT.format(header=_HEADER, counters=COUNTERS, address=address)
    texts = {COUNTERS: _HEADER + counters, DROP_IN: drop_in}
    # A package's upgrade leaves the old program running.
    digest = hashlib.sha256(repr((texts, _programs())).encode()).hexdigest()
    is_stale = digest != record["running"]
    # During maintenance nothing may hold the driver.
    started = None if maintenance_record.clients_stopped() else True
    units = [Unit(ENGINE, True, started, restart=is_stale and bool(record["packages"]))]
    if counters:
        units.append(Unit(EXPORTER, True, started, restart=is_stale))
    elif DROP_IN.exists():
        units.append(Unit(EXPORTER, False, False))
    result = install({path: File(text.encode()) if counters else None for path, text in texts.items()}, units, check)
    if not check and started and systemd.is_running():
        _await(ENGINE, _why_no_engine)
        if counters:
            _await(EXPORTER, lambda: _why_no_metrics(address))
    RECORD.save({**record, "running": digest}, check)
    return result


def stop(our_packages: list[str], check: bool) -> Installed:
    """A service whose package the site had installed stays, with the package's own configuration."""
    units = [Unit(ENGINE, False, False)] if f"{VERSION_3}-4-core" in our_packages else []
    if EXPORTER_PACKAGE in our_packages:
        units.insert(0, Unit(EXPORTER, False, False))
    elif DROP_IN.exists():
        units.append(Unit(EXPORTER, restart=True))
    return install({COUNTERS: None, DROP_IN: None}, units, check)


def _programs() -> list[int]:
    files = [Path("/usr/bin", name) for name in ("nv-hostengine", "dcgm-exporter")]
    return [file.stat().st_mtime_ns for file in files if file.exists()]


def _await(unit: str, why_not: Callable[[], str]) -> None:
    why = poll(why_not, lambda why: not why, START_SECONDS)
    if why:
        raise GpuFleetError(f"{unit} does not answer after {START_SECONDS} s: {why} See systemctl status {unit}.")


def _why_no_engine() -> str:
    done = run_unchecked(["dcgmi", "discovery", "--list"], seconds=START_SECONDS)
    return f"dcgmi says {quoted((done.stderr + done.stdout).strip())}." if done.returncode else ""


def _why_no_metrics(address: Address) -> str:
    host = "localhost" if address.host in ("", "0.0.0.0", "[::]") else address.host.strip("[]")
    try:
        with contextlib.closing(HTTPConnection(host, address.port, timeout=10)) as connection:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read(1 << 20)
    except (OSError, HTTPException) as error:
        return f"{address} cannot be read: {error}."
    if systemd.active_state(EXPORTER) != "active":
        return f"Another program has {address}."
    return "" if b"DCGM_FI_" in page else f"{address} gives no metric of DCGM."
