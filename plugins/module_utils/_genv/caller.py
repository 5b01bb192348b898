"""What the commands that users run have in common."""

from __future__ import annotations

import contextlib
import grp
import os
import signal
import sys
import time
from typing import Iterator, NoReturn

from .._base.errors import GpuFleetError
from .._base.files import os_errors_as_messages
from . import backup, site
from .state import State

CONFIG_VARIABLES = {"name": "GENV_ENVIRONMENT_NAME", "gpu_memory": "GENV_GPU_MEMORY", "gpus": "GENV_GPUS"}


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # A log that cannot grow must not fail the command.
        print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def changing() -> Iterator[State]:
    """The state, for a user's command."""
    path = site.tmpdir()
    if path.is_dir() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        raise GpuFleetError(
            f"Only members of the group {_group(path.stat().st_gid)} may use genv here."
            " Ask an admin to add you, and log in again."
        )
    if not os.path.lexists(path):  # As genv does, for a GENV_TMPDIR of the user's own.
        with os_errors_as_messages("create", path):
            path.mkdir(parents=True)
            path.chmod(0o777)
    # Ctrl-Z would stop us with the lock in our hands.
    before = signal.signal(signal.SIGTSTP, signal.SIG_IGN)
    try:
        with _in_the_hosts_time_zone(), backup.changing(path, say) as now:
            yield now
    finally:
        signal.signal(signal.SIGTSTP, before)


@contextlib.contextmanager
def _in_the_hosts_time_zone() -> Iterator[None]:
    """genv's times name no zone, and the enforcer compares them with when a job began."""
    zone = os.environ.pop("TZ", None)
    time.tzset()
    try:
        yield
    finally:
        if zone is not None:
            os.environ["TZ"] = zone
            time.tzset()


def _group(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)


def become(command: list[str], variables: dict[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)
