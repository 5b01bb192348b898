"""What both ways of giving a job its clocks share when they take them back."""

from __future__ import annotations

import contextlib
from typing import Iterator, Mapping

from .._base.errors import Busy
from .._base.locks import writer_lock
from .log import Log

LOCK_WAIT = 15.0


@contextlib.contextmanager
def lock_if_free(log: Log) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(writer_lock(wait=LOCK_WAIT))
        except Busy as error:  # The hold keeps other writers off these settings.
            log.warn(f"Restoring the clocks without the lock. {error.message}")
        yield


def drain_reason(failures: Mapping[str, str], log: Log) -> str:
    """Logs every failure, and names the first."""
    for text in failures.values():
        log.error(f"Cannot restore the clocks: {text}")
    return f"nvgpufreq: cannot restore the clocks: {next(iter(failures.values()))}"
