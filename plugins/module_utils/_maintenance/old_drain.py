"""Finds a Slurm node that release 1.0.0 left drained without a record, as it did after a slow reboot."""

from __future__ import annotations

import time
from typing import Any, Mapping

from .._base import maintenance_record as records
from .._base.durations import timestamp
from .._base.errors import GpuFleetError
from .._base.maintenance_record import CONFIG_REASON, Record
from .._slurm import node_state
from .._slurm.client import Slurm
from .._slurm.local_node import LocalNode

# Every run asks, so a controller that is down must not cost much.
_SECONDS = 10


def adopt(slurm: Mapping[str, Any], check: bool) -> Record | None:
    """Gives such a node its record. `slurm` has the fields of SlurmOptions."""
    try:
        node = LocalNode(slurm["path"], slurm["prefix"], slurm["node"], slurm["guesses"], slurm["configless"])
        state = Slurm(node.path, slurm["prefix"], _SECONDS).node(node.name)
    except GpuFleetError:
        return None  # A policy has to apply before Slurm is set up, and while it is down.
    # Slurm itself resumes a node whose reboot that release has queued.
    if node_state.awaits_reboot(state) or not (node_state.reason_of(state) or "").startswith(CONFIG_REASON):
        return None
    record = Record(scheduler="slurm", since=timestamp(time.time()))
    if not check:
        with records.lock():
            record = records.load() or record
            records.save(record)
    return record
