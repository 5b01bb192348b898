"""What an XID means for the next job. Most remedies are the immediate actions in NVIDIA's XID catalogue."""

from __future__ import annotations

from .verdict import FAIL, NONE, REBOOT, REPLACE, RESET, WARN, Problem

# An application caused these, or they only report on something else. The GPU is fit afterwards.
HARMLESS = frozenset((8, 11, 13, 25, 31, 32, 43, 45, 68, 69, 106, 107, 137, 141, 154, 162))

UNKNOWN = Problem(WARN, NONE, "see NVIDIA's XID catalogue")
MEANINGS = {
    46: Problem(FAIL, RESET, "the GPU stopped processing"),
    48: Problem(FAIL, RESET, "double-bit ECC error"),
    54: Problem(FAIL, NONE, "auxiliary power is not connected"),
    62: Problem(FAIL, RESET, "an internal micro-controller halted"),
    63: Problem(WARN, RESET, "a memory row or page was marked for repair"),
    64: Problem(FAIL, REPLACE, "a memory row or page could not be repaired"),
    74: Problem(FAIL, RESET, "NVLink error"),
    79: Problem(FAIL, REBOOT, "the GPU has fallen off the bus"),
    92: Problem(WARN, NONE, "high rate of single-bit ECC errors"),
    94: Problem(WARN, NONE, "a memory error that was contained in one application"),
    95: Problem(FAIL, RESET, "uncontained memory error"),
    # Applications cause this one too, and NVIDIA's device plugin passes over it.
    109: Problem(WARN, RESET, "a context switch timed out"),
    110: Problem(FAIL, RESET, "security fault"),
    119: Problem(FAIL, RESET, "the GPU's system processor timed out"),
    120: Problem(FAIL, RESET, "error in the GPU's system processor"),
    136: Problem(FAIL, RESET, "NVLink training failed"),
    140: Problem(FAIL, RESET, "unrecovered ECC error"),
    143: Problem(FAIL, RESET, "the GPU did not initialise"),
    # The number does not say whether one of these was fatal. The check `recovery` does.
    **dict.fromkeys(range(144, 151), Problem(WARN, NONE, "NVLink event")),
    151: Problem(FAIL, REBOOT, "key rotation failed"),
    155: Problem(FAIL, RESET, "NVLink went down"),
    156: Problem(WARN, RESET, "a processing cluster was marked for repair"),
    158: Problem(FAIL, RESET, "fatal timeout"),
}
