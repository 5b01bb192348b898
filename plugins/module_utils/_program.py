"""Runs another program under a time limit, and turns its failure into a message."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from typing import Any, Mapping, Sequence

from ._errors import GpuFleetError

SHOWN_LINES = 8


def run_program(
    command: Sequence[Any], *, seconds: float = 60, env: Mapping[str, str] | None = None, **options: Any
) -> str:
    """What the program printed. `env` is laid over ours, and `options` go to Popen."""
    words = [str(word) for word in command]
    name = " ".join([os.path.basename(words[0]), *words[1:]])
    try:
        process = subprocess.Popen(
            words,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **options,
        )
    except OSError as error:
        raise GpuFleetError(f"Cannot run {words[0]}: {error.strerror}.") from error
    try:
        output, errors = process.communicate(timeout=seconds)
    except BaseException as error:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A program that is stuck in the GPU driver outlives SIGKILL, so the wait for it is short.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        if isinstance(error, subprocess.TimeoutExpired):
            raise GpuFleetError(f"`{name}` did not end within {seconds:g} seconds.") from error
        raise
    if process.returncode:
        raise GpuFleetError(f"`{name}` failed: {_last_words(errors or output) or f'status {process.returncode}'}")
    return output


def _last_words(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    crashed = any(line.startswith("Traceback (") for line in lines)
    return "\n".join(lines[-1 if crashed else -SHOWN_LINES :])
