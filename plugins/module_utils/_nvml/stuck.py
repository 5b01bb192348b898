"""Workers that outlived SIGKILL. Another call on their GPU would only leave one more process stuck beside them."""

from __future__ import annotations

import contextlib
from pathlib import Path

from .._base.errors import FileError
from .._base.paths import run_dir
from .._base.store import Document
from .session import HungGpu


def _document(name: str) -> Document:
    return Document(f"stuck/{name}.json", False, pid=int, started=str, call=str, identity=dict)


def _start_time(pid: int) -> str | None:
    """It tells a process from a later one of the same number. None if the process has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == "Z" else fields[18]


def remember(pid: int, gpu: int | None, call: str, identity: dict[str, object]) -> None:
    record = {"pid": pid, "started": _start_time(pid) or "", "gpu": gpu, "call": call, "identity": identity}
    with contextlib.suppress(FileError):  # Without root. The hang itself is reported.
        _document("driver" if gpu is None else f"gpu{gpu}").save(record)


def still_stuck() -> dict[int | None, HungGpu]:
    """By GPU index. None stands for the driver itself."""
    found = {}
    for path in run_dir().glob("stuck/*.json"):
        with contextlib.suppress(FileError):  # Then the GPU is tried, which shows how it is.
            record = _document(path.stem).load()
            if record and _start_time(record["pid"]) == record["started"]:
                reason = f"process {record['pid']} is still stuck in {record['call']}"
                found[record.get("gpu")] = HungGpu(reason, record["identity"])
    return found
