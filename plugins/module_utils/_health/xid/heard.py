"""Puts the XIDs that the recorder hears into the ledger."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .. import ledger
from ..checks.xid import judge
from ..findings import FAIL
from ..options import with_stored


def enter_failures(events: Sequence[Mapping[str, Any]]) -> bool:
    """Each event has a uuid and an xid. Only those count that would fail the node. True if there was one."""
    options, entered = with_stored(None), False
    for event in events:
        problem = judge(event["xid"], (), options)
        if problem and problem.severity == FAIL and "xid" not in options.skip_checks:
            with ledger.update() as book:
                book.add(event["uuid"], ledger.FAULT, "xid", f"{problem.message}.", problem.code)
            entered = True
    return entered
