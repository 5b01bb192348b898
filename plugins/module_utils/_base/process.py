"""Runs other programs, each under a time limit that holds even when the program hangs in the GPU driver."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from typing import Any, Mapping, Sequence

from .errors import GpuFleetError

SHOWN_LINES = 8
SHOWN_CHARACTERS = 200


class ProgramError(GpuFleetError):
    """A program could not be started, did not end in time, or failed."""


def run_unchecked(
    command: Sequence[Any], *, seconds: float = 60, env: Mapping[str, str | None] | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Leaves the exit status to the caller. `env` is laid over ours, where None unsets, and `options` go to Popen."""
    words = [str(word) for word in command]
    try:
        process = subprocess.Popen(
            words,
            env={name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **options,
        )
    except OSError as error:
        raise ProgramError(f"Cannot run {words[0]}: {error.strerror}.") from error
    try:
        output, errors = process.communicate(timeout=seconds)
    except BaseException as error:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A program that is stuck in the GPU driver outlives SIGKILL, so the wait for it is short.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        if isinstance(error, subprocess.TimeoutExpired):
            raise ProgramError(f"`{_name(words)}` did not end within {seconds:g} seconds.") from error
        raise
    return subprocess.CompletedProcess(words, process.returncode, output, errors)


def run_program(command: Sequence[Any], **options: Any) -> str:
    """What the program printed. It raises ProgramError if it fails. The options are those of `run_unchecked`."""
    done = run_unchecked(command, **options)
    if done.returncode:
        cause = _last_lines(done.stderr or done.stdout) or f"status {done.returncode}"
        raise ProgramError(f"`{_name(done.args)}` failed: {cause}")
    return done.stdout


def _name(words: Sequence[str]) -> str:
    return " ".join([os.path.basename(words[0]), *words[1:]])[:SHOWN_CHARACTERS]


def _last_lines(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    crashed = any(line.startswith("Traceback (") for line in lines)
    return "\n".join(lines[-1 if crashed else -SHOWN_LINES :])
