"""What /proc tells of users' processes. Their names and variables are any bytes that a user chose."""

from __future__ import annotations

import os
import pwd
import re
import time
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    """`started` tells it from a later process with the same pid."""

    pid: int
    started: int
    parent: int
    uid: int
    name: str
    stopped: bool


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""  # The process has ended, or is hidden from us.


def printable(text: str) -> str:
    """One user's text must not steer another's terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def find(pid: int) -> Process | None:
    head, _, tail = _read(f"/proc/{pid}/stat").rpartition(")")
    uid = re.search(r"^Uid:\s+(\d+)", _read(f"/proc/{pid}/status"), re.MULTILINE)
    if not head or not uid:
        return None
    fields, name = tail.split(), printable(head.partition("(")[2])
    return Process(pid, int(fields[19]), int(fields[1]), int(uid[1]), name, stopped=fields[0] in "Tt")


def variables(pid: int) -> list[str]:
    """NAME=value, as the process was started. One that sets its title writes over them."""
    text = _read(f"/proc/{pid}/environ")
    return re.sub(r"\0\Z", "", text).split("\0") if text else []


def start_time(process: Process) -> float:
    """In seconds since the epoch."""
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + process.started / os.sysconf("SC_CLK_TCK")


def lock_holder(inode: int) -> str:
    pids = re.findall(rf"^\d+: FLOCK +\w+ +\w+ +(\d+) \S+:{inode} ", _read("/proc/locks"), re.MULTILINE)
    holder = find(int(pids[0])) if pids else None
    if holder is None:
        return "a process that is hidden from you or has passed the lock on; root can run `lslocks`"
    text = f"process {holder.pid} ({holder.name}) of {user_name(holder.uid)}"
    return f"{text}, which is stopped; `kill -CONT {holder.pid}` lets it go on" if holder.stopped else text
