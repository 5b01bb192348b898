"""The XIDs in the kernel's log buffer, which begins at boot and loses its oldest lines when it is full."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple

from .._files import explained

# As in "4,1021,8415231,-;NVRM: Xid (PCI:0000:07:00): 79, pid=0, GPU has fallen off the bus". A MIG instance may
# follow the address, and old drivers leave out "PCI:".
_XID = re.compile(
    rb"^[0-9]+,([0-9]+),[^;\n]*;NVRM: Xid \((?:PCI:)?([0-9a-f]+:[0-9a-f]+:[0-9a-f]+)[^)\n]*\): ([0-9]+)",
    re.IGNORECASE | re.MULTILINE,
)


class Entry(NamedTuple):
    sequence: int
    slot: str
    code: int


def slot(address: str) -> str:
    """A PCI address as the log has it, without the function: 0000:07:00."""
    domain, _, rest = address.lower().partition(".")[0].partition(":")
    return f"{domain.lstrip('0'):0>4}:{rest}"


def xids() -> list[Entry]:
    path = Path(os.environ.get("GPUFLEET_KMSG") or "/dev/kmsg")
    with explained("read", path):
        log = b"".join(_records(path))
    return [Entry(int(found[1]), slot(found[2].decode()), int(found[3])) for found in _XID.finditer(log)]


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
