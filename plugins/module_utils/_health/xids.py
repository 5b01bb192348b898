"""The XID check. NVML keeps no history, so it reads what the recorder and the kernel have kept of this boot."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .._errors import GpuFleetError
from .._gpu import Gpu
from .._history.events import recorded_xids
from .._store import Document
from . import kernel_log
from .options import Options
from .verdict import FAIL, NONE, RESET, Problem, Verdict
from .xid_table import HARMLESS, MEANINGS, UNKNOWN

# The last kernel message and the time of the last recorded XID that an admin has dealt with.
_CLEARED = Document("cleared_xids.json", False, sequence=int, time=float)
_NOTHING: dict[str, Any] = {"sequence": -1, "time": -1.0}


def check_xids(verdict: Verdict, gpus: list[Gpu], selected: list[Gpu], options: Options) -> None:
    cleared = _CLEARED.load() or _NOTHING
    # Both sources, since the recorder misses what came before it, and the kernel's buffer drops old lines.
    counts: Counter[tuple[Any, int]] = Counter()
    reasons, told = [], False
    for source in (_recorded, _logged):
        try:
            found = source(gpus, cleared)
        except GpuFleetError as error:
            reasons.append(str(error))
            continue
        told = told or found is not None
        counts |= Counter(found)
    if not told:
        verdict.leave_out("xid", None, f"no XIDs are recorded. {' '.join(reasons)}")
    for (who, code), count in counts.items():
        problem = _problem(code, count, options)
        if problem and who in selected:
            verdict.find("xid", who, problem)
        elif problem and isinstance(who, str) and len(selected) == len(gpus):
            verdict.find(
                "xid", None, problem._replace(message=f"{who}, which the driver does not list: {problem.message}")
            )


def clear_xids() -> None:
    """Has later checks pass over the XIDs so far."""
    recorded = recorded_xids()
    try:
        logged = kernel_log.xids()
    except GpuFleetError:
        if recorded is None:
            raise
        logged = []
    before = _CLEARED.load() or _NOTHING
    sequence = max([before["sequence"], *(entry.sequence for entry in logged)])
    latest = max([before["time"], *(float(event["time"]) for event in recorded or ())])
    _CLEARED.save({"sequence": sequence, "time": latest})


def _recorded(gpus: list[Gpu], cleared: dict[str, Any]) -> list[tuple[Any, int]] | None:
    events = recorded_xids()
    if events is None:
        return None
    by_uuid = {gpu.uuid: gpu for gpu in gpus if gpu.uuid}
    return [
        (by_uuid.get(event["uuid"], event["uuid"] or "A GPU"), event["xid"])
        for event in events
        if event["time"] > cleared["time"]
    ]


def _logged(gpus: list[Gpu], cleared: dict[str, Any]) -> list[tuple[Any, int]]:
    by_slot = {kernel_log.slot(gpu.pci_bus_id): gpu for gpu in gpus if gpu.pci_bus_id}
    return [
        (by_slot.get(entry.slot, f"The GPU at {entry.slot}"), entry.code)
        for entry in kernel_log.xids()
        if entry.sequence > cleared["sequence"]
    ]


def _problem(code: int, count: int, options: Options) -> Problem | None:
    severity, remedy, meaning = MEANINGS.get(code, UNKNOWN)
    if code in options.fail_xids:
        severity, remedy = FAIL, RESET if remedy == NONE else remedy
    elif code in options.ignore_xids or code in HARMLESS:
        return None
    return Problem(
        severity, remedy, f"XID {code} ({meaning}), {'once' if count == 1 else f'{count} times'} since boot."
    )
