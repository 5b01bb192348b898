"""The errors that reach a user. Their text is the whole message: no traceback goes with them."""

from __future__ import annotations

from typing import Any


class GpuFleetError(Exception):
    """A failure with a message for the user, and the part of the result that is known so far."""

    def __init__(self, message: str, **result: Any) -> None:
        super().__init__(message)
        self.result = result


class Invalid(GpuFleetError):
    """Bad input. The message names the value, the cause and what is allowed."""


class Unsupported(GpuFleetError):
    """The board, its driver or the binding lacks a feature."""


class Hung(GpuFleetError):
    """NVML did not answer within the time limit."""
