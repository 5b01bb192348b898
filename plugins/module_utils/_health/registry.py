"""Every check, in the order in which they run. Ansible ships only what is imported by name, so this is a list."""

from __future__ import annotations

from .checks import (
    diagnostics,
    drift,
    expected,
    fabric,
    infiniband,
    memory,
    nvlink,
    pcie,
    presence,
    records,
    recovery,
    repeat_offender,
    thermal,
    xid,
)

CHECKS = {
    check.name: check
    for check in (
        presence.DRIVER,
        presence.GPU_COUNT,
        *recovery.CHECKS,
        *memory.CHECKS,
        *pcie.CHECKS,
        *thermal.CHECKS,
        *nvlink.CHECKS,
        *fabric.CHECKS,
        *infiniband.CHECKS,
        *expected.CHECKS,
        *xid.CHECKS,
        *drift.CHECKS,
        *diagnostics.CHECKS,
        # These go by what the checks above have met.
        presence.LOST,
        *repeat_offender.CHECKS,
        *records.CHECKS,
    )
}
