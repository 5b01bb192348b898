"""Locks between processes. They end with their holder, and a forked worker does not inherit them."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from pathlib import Path
from typing import Iterator

from ._errors import GpuFleetError
from ._files import explained, make_directory

_held: set[tuple[int, Path]] = set()


class Busy(GpuFleetError):
    """Another process kept a lock for longer than we would wait."""


@contextlib.contextmanager
def locked(path: Path, wait: float) -> Iterator[None]:
    """Holds the lock, waiting at most `wait` seconds for it. The holder may take it again."""
    key = (os.getpid(), path)
    if key in _held:
        yield
        return
    make_directory(path.parent)
    with explained("lock", path):
        # Not readable by others, or any user could hold it against root.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        _acquire(descriptor, path, wait)
        _held.add(key)
        yield
    finally:
        _held.discard(key)
        os.close(descriptor)


def _acquire(descriptor: int, path: Path, wait: float) -> None:
    deadline = time.monotonic() + wait
    while True:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except (BlockingIOError, PermissionError):
            if time.monotonic() >= deadline:
                holder = os.pread(descriptor, 10, 0).decode(errors="replace").strip()
                raise Busy(f"Process {holder} still holds {path} after {wait:g} s. Try again when it ends.") from None
            time.sleep(0.05)
    with contextlib.suppress(OSError):  # The number only serves the message above.
        os.pwrite(descriptor, b"%10d" % os.getpid(), 0)
