"""What the NVIDIA drivers say in the kernel's log buffer, which begins at boot and loses old lines when it is full."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple

from .._base.files import os_errors_as_messages

XID, SXID, OFF_THE_BUS, INIT_FAILED = "XID", "SXID", "off the bus", "init failed"

# As in "4,1021,8415231,-;NVRM: Xid (PCI:0000:07:00): 79, pid=0, GPU has fallen off the bus": the level, a sequence
# number, and microseconds since boot.
_RECORD = re.compile(r"^[0-9]+,([0-9]+),([0-9]+)[^;\n]*;(?:NVRM|nvidia-nvswitch[0-9]*): (.*)", re.MULTILINE)
_ADDRESS = r"(?:PCI:)?([0-9a-fA-F]+:[0-9a-fA-F]+:[0-9a-fA-F]+)"
# A MIG instance may follow the address. A process chooses its own name, of up to 15 characters, which the log escapes.
_XID = rf"(S?Xid) \({_ADDRESS}[^)]*\): ([0-9]+),? ?(?:pid=([^,]*), (?:name=((?:\\x..|.){{0,15}}), )?)?(.*)"


class Entry(NamedTuple):
    sequence: int
    seconds: float
    kind: str
    slot: str | None
    code: int | None = None
    text: str = ""
    pid: int | None = None
    process: str | None = None

    @property
    def is_about_a_gpu(self) -> bool:
        return self.kind != SXID


def slot(address: str) -> str:
    """A PCI address as the log has it, without the function: 0000:07:00."""
    domain, _, rest = address.lower().partition(".")[0].partition(":")
    return f"{domain.lstrip('0'):0>4}:{rest}"


class KernelLog:
    """The faults in a log, the boards that it names by slot, and when the driver was last loaded."""

    def __init__(self, text: str = "") -> None:
        self.entries: list[Entry] = []
        self.uuids: dict[str, str] = {}
        self.serials: dict[str, str] = {}
        self.driver_loaded: float | None = None
        self._slot: str | None = None  # Some messages take several lines, and only the first has the address.
        for sequence, microseconds, message in _RECORD.findall(text):
            self._take(int(sequence), int(microseconds) / 1e6, message)

    def _take(self, sequence: int, seconds: float, message: str) -> None:
        xid = re.match(_XID, message)
        if xid:
            kind, address, code, pid, process, text = xid.groups()
            number = int(pid) if pid and pid.isdigit() else None
            self.entries.append(Entry(sequence, seconds, kind.upper(), slot(address), int(code), text, number, process))
            return
        named = re.match(rf"(?:The NVIDIA )?GPU (?:at )?{_ADDRESS}(?:: (GPU-[0-9a-f-]{{36}}))?", message)
        if named:
            self._slot = slot(named[1])
            if named[2]:
                self.uuids[self._slot] = named[2]
        serial = re.search(r"(?:Board Serial Number:|GPU serial number is) ([0-9]*[1-9][0-9]*)", message)
        if serial and self._slot:
            self.serials[self._slot] = serial[1]
        elif "fallen off the bus" in message:
            self.entries.append(Entry(sequence, seconds, OFF_THE_BUS, self._slot))
        elif "RmInitAdapter failed" in message:
            self.entries.append(Entry(sequence, seconds, INIT_FAILED, self._slot if named else None))
        elif message.startswith("loading NVIDIA"):
            self.driver_loaded = seconds


def read() -> KernelLog:
    return KernelLog(text())


def text() -> str:
    path = Path(os.environ.get("GPUFLEET_KMSG") or "/dev/kmsg")
    with os_errors_as_messages("read", path):
        return b"".join(_records(path)).decode(errors="replace")


def _records(path: Path) -> Iterator[bytes]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        while True:
            try:
                record = os.read(descriptor, 1 << 14)
            except BrokenPipeError:  # The kernel overwrote the next record; reading goes on at the oldest one left.
                continue
            except BlockingIOError:
                return
            if not record:
                return
            yield record
    finally:
        os.close(descriptor)
