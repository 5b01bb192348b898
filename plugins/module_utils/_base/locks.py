"""Locks between processes. They end with their holder."""

from __future__ import annotations

import contextlib
import fcntl
import os
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from .errors import Busy
from .files import make_directory, os_errors_as_messages
from .paths import run_dir
from .polling import poll

LOCK_WAIT = 300.0

_held: set[tuple[int, Path]] = set()


def writer_lock(check: bool = False, wait: float = LOCK_WAIT) -> ContextManager[None]:
    """Keeps the writers of GPU settings apart. Check mode takes no lock, so that it needs no root."""
    return contextlib.nullcontext() if check else locked(run_dir() / "lock", wait)


@contextlib.contextmanager
def locked(path: Path, wait: float) -> Iterator[None]:
    """Holds a lock file of ours, or raises Busy after `wait` seconds.

    The holder may take it again, and a forked worker does not inherit it.
    """
    key = (os.getpid(), path)
    if key in _held:
        yield
        return
    make_directory(path.parent)
    with os_errors_as_messages("lock", path):
        # Not readable by others, or any user could hold it against root.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        if not _acquire(lambda: fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB), path, wait):
            holder = os.pread(descriptor, 10, 0).decode(errors="replace").strip()
            raise Busy(f"Process {holder} still holds {path} after {wait:g} s. Try again when it ends.")
        with contextlib.suppress(OSError):  # The number only serves the message above.
            os.pwrite(descriptor, b"%10d" % os.getpid(), 0)
        _held.add(key)
        yield
    finally:
        _held.discard(key)
        os.close(descriptor)


def flock(descriptor: int, path: Path, wait: float, shared: bool = False) -> None:
    """Locks an open file or folder that is not ours, until it is closed.

    Raises Busy after `wait` seconds, and FileError where the file system cannot lock it.
    """
    operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if not _acquire(lambda: fcntl.flock(descriptor, operation | fcntl.LOCK_NB), path, wait):
        raise Busy(f"{path} has been locked for {wait:g} seconds. `lslocks` names the process that holds it.")


def _acquire(lock: Callable[[], object], path: Path, wait: float) -> bool:
    def attempt() -> bool:
        try:
            lock()
        except BlockingIOError:
            return False
        return True

    with os_errors_as_messages("lock", path):
        return poll(attempt, bool, wait, longest_pause=0.05)
