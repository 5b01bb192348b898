"""The errors that reach a user. Their text is the whole message: no traceback goes with them."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

NOTHING_CHANGED = "Nothing was changed."


class GpuFleetError(Exception):
    """A failure with a message for the user, and the part of the result that is known so far.

    `unchanged` promises that the failed run left everything as it was. The text then ends by saying so.
    """

    def __init__(self, message: str, *, unchanged: bool = False, **result: Any) -> None:
        super().__init__(message)
        self.message = message
        self.unchanged = unchanged
        self.result = result

    def __str__(self) -> str:
        if not self.unchanged:
            return self.message
        stop = "" if self.message.endswith((".", "?")) else "."
        return f"{self.message}{stop} {NOTHING_CHANGED}"


class Invalid(GpuFleetError):
    """Bad input. The message names the value, the cause and what is allowed."""


class Unsupported(GpuFleetError):
    """The board, its driver or the binding lacks a feature."""


class Hung(GpuFleetError):
    """NVML did not answer within the time limit."""


class Busy(GpuFleetError):
    """Another process kept a lock for longer than we would wait."""


class FileError(GpuFleetError):
    """A file cannot be read, written or locked."""


class Damaged(FileError):
    """A stored file does not hold what its format says."""


class UnknownVersion(FileError):
    """A stored file is of a format version that this release does not know. It is never overwritten or removed."""


@contextlib.contextmanager
def mark_unchanged_on_error() -> Iterator[None]:
    """For work that only reads, or whose errors say with `changed` or `state_unknown` what they left behind."""
    try:
        yield
    except GpuFleetError as error:
        if not error.result.keys() & {"changed", "state_unknown"}:
            error.unchanged = True
            error.result["changed"] = False
        raise
