"""Lets a writer ask the recorder to let go of the GPUs, since any NVML client blocks a MIG mode change."""

from __future__ import annotations

import contextlib
from typing import ContextManager, Iterator

from .._base.errors import Busy
from .._base.locks import locked
from .._base.paths import run_dir

PATIENCE = 15.0


@contextlib.contextmanager
def recorder_paused() -> Iterator[None]:
    """For the writer: while this lasts, the recorder has no NVML session."""
    with locked(run_dir() / "pause.lock", PATIENCE), contextlib.ExitStack() as stack:
        with contextlib.suppress(Busy):  # The driver itself will report a recorder that is stuck.
            stack.enter_context(attached())
        yield


def attached() -> ContextManager[None]:
    """For the recorder: held around its NVML session, which it ends as soon as `pause_wanted`. Raises Busy."""
    return locked(run_dir() / "attached.lock", PATIENCE)


def pause_wanted() -> bool:
    try:
        with locked(run_dir() / "pause.lock", 0):
            return False
    except Busy:
        return True
