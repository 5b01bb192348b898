"""What an XID means for the next job, by the immediate actions in NVIDIA's XID catalogue of October 2025."""

from __future__ import annotations

from ..check import Problem
from ..findings import FAIL, NONE, REBOOT, RESET, WARN

# The catalogue says to ignore these, or to restart the application. 45 follows another XID or a killed process, and
# 162 says that a protection is back on.
HARMLESS = frozenset(
    (
        *(8, 11, 13, 14, 25, 31, 32, 37, 38, 39, 40, 41, 43, 44, 45, 60, 63, 66, 67, 68, 69, 70, 71, 72, 75, 76, 77),
        *(80, 82, 83, 84, 85, 86, 88, 89, 92, 93, 94, *range(96, 109), 121, *range(126, 136), 137, 139, 141),
        *(152, 153, 157, 160, 161, 162),
    )
)
NVLINK_EVENTS = range(144, 151)  # The line says whether one was fatal.
RECOVERY_ACTION = 154  # The line names what the driver asks for.

UNKNOWN = Problem(WARN, NONE, "see NVIDIA's XID catalogue")
FATAL_NVLINK_EVENT = Problem(FAIL, RESET, "fatal NVLink error")
MEANINGS = {
    46: Problem(FAIL, RESET, "the GPU stopped processing"),
    48: Problem(FAIL, RESET, "double-bit ECC error"),
    54: Problem(FAIL, NONE, "auxiliary power is not connected"),
    62: Problem(FAIL, RESET, "an internal micro-controller halted"),
    64: Problem(FAIL, RESET, "a memory row or page could not be repaired"),
    74: Problem(FAIL, RESET, "NVLink error"),
    79: Problem(FAIL, REBOOT, "the GPU has fallen off the bus"),
    95: Problem(FAIL, RESET, "uncontained memory error"),
    # The catalogue says to reset. But applications cause it too, so one user could drain a fleet, and NVIDIA's device
    # plugin passes over it.
    109: Problem(WARN, RESET, "a context switch timed out"),
    110: Problem(FAIL, RESET, "security fault"),
    119: Problem(FAIL, RESET, "the GPU's system processor timed out"),
    120: Problem(FAIL, RESET, "error in the GPU's system processor"),
    136: Problem(FAIL, RESET, "NVLink training failed"),
    140: Problem(FAIL, RESET, "unrecovered ECC error"),
    143: Problem(FAIL, RESET, "the GPU did not initialise"),
    **dict.fromkeys(NVLINK_EVENTS, Problem(WARN, NONE, "NVLink event")),
    151: Problem(FAIL, REBOOT, "key rotation failed"),
    155: Problem(FAIL, RESET, "NVLink went down"),
    156: Problem(FAIL, RESET, "a processing cluster was marked for repair"),
    158: Problem(FAIL, RESET, "fatal timeout"),
}

# The Fabric Manager guide calls these fatal for the whole system, whatever their line says.
ALWAYS_FATAL_SXIDS = frozenset((12020, 22003, 22011, *range(23001, 23018)))
