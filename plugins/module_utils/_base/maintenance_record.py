"""The record that we have this node out of service. It is written before the drain, and removed after the return."""

from __future__ import annotations

from typing import Any, ContextManager, NamedTuple, Sequence, TypedDict

from .durations import timestamp
from .errors import Damaged, FileError, GpuFleetError
from .locks import locked
from .paths import run_dir
from .store import Document

DRAINING, DEFERRED, ACTING, REBOOTING = "draining", "deferred", "acting", "rebooting"
VERIFYING, RETURNING, QUARANTINED = "verifying", "returning", "quarantined"
UNREADABLE = "unreadable"

# What the work can leave out of date: the scheduler's list of devices, and what the site's own tasks did before it.
DEVICES, SITE = "devices", "site"

CONFIG_REASON = "gpufleet: GPU configuration"
GRES_REASON = "gpufleet: gres change"
MAINTAIN_REASON = "gpufleet: maintain"
QUARANTINE_REASON = "gpufleet: quarantine"
# How the reason of a drain by the health hook begins. Such a drain has no record.
HEALTH_HOOK_REASON = "gpufleet health: "

# Release 1.0.0 stores only the version, and asks only whether the file is there. Keys may be added to version 1.
RECORD = Document("maintenance.json", True)
MOST_FAULTS = 8
_LOCK_SECONDS = 10


class Record(NamedTuple):
    """The defaults describe the empty record of release 1.0.0: a change of the policy, at an unknown step."""

    owner: str = "configure"
    scheduler: str = ""
    reason: str = CONFIG_REASON
    phase: str = VERIFYING
    since: str = ""
    why: str = ""
    # The owner's steps that are left, and all steps that this pass has done.
    todo: Sequence[str] = ()
    done: Sequence[str] = ()
    # The step that failed, or at which an earlier pass left the work half done.
    failed: str = ""
    # An earlier pass came before this one.
    taken_up: bool = False
    # Work that has an id cannot be planned anew from the GPUs, so only its owner can finish it.
    work_id: str = ""
    stale: Sequence[str] = ()
    faults: Sequence[str] = ()
    # Why the node stays out even if it passes. Only a repair or a release ends it.
    hold: str = ""
    gpu_count: int = 0
    # The jobs that it had before the drain may still be there.
    never_emptied: bool = False
    # The boot during which we asked for a reboot.
    boot_id: str = ""
    # When the slurmd of before that reboot began, as Slurm's controller tells it.
    slurmd_started: str = ""
    clients_stopped: bool = False
    stopped_units: Sequence[str] = ()
    # Why someone else had the node out already.
    other_reason: str = ""
    # Drains whose reason begins with one of these count as ours.
    takes_over: Sequence[str] = ()
    # The run that is at work on the node, and the time until which others leave it to that run.
    run: str = ""
    claimed_until: float = 0.0


class OutOfService(TypedDict):
    """What results and reports show of a record."""

    owner: str
    phase: str
    since: str
    reason: str
    why: str


def load() -> Record | None:
    document = RECORD.load()
    if document is None:
        return None
    if not document:
        return Record(since=timestamp(RECORD.path.stat().st_mtime), stale=(SITE,))
    fields: dict[str, Any] = {key: document.get(key, default) for key, default in Record._field_defaults.items()}
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
    for key, default in Record._field_defaults.items():
        if not isinstance(fields[key], (int, float) if isinstance(default, float) else type(default)):
            raise Damaged(f"{RECORD.path} is damaged: {key} has the wrong type. Repair or remove it.")
    return Record(**fields)


def save(record: Record | None) -> None:
    RECORD.save(record._asdict() if record else None)


def lock() -> ContextManager[None]:
    """Held from `load` to `save`, since a hook or another run may write too."""
    return locked(run_dir() / "maintenance.lock", _LOCK_SECONDS)


def summary(record: Record) -> OutOfService:
    why = record.why or "; ".join(record.faults)
    return {"owner": record.owner, "phase": record.phase, "since": record.since, "reason": record.reason, "why": why}


def out_of_service() -> OutOfService | None:
    """A record that cannot be read counts as an open one."""
    try:
        record = load()
    except FileError as error:
        return {"owner": "", "phase": UNREADABLE, "since": "", "reason": "", "why": str(error)}
    return summary(record) if record else None


def describe(found: OutOfService) -> str:
    if found["phase"] == UNREADABLE:
        return f"The node may be out of service: {found['why']}"
    why = f": {found['why'].rstrip('.')}" if found["why"] else ""
    return f"Out of service for {found['owner']} since {found['since']} ({found['phase']}){why}."


def refuse_removal() -> None:
    found = out_of_service()
    if found:
        raise GpuFleetError(
            f"{describe(found)} Return the node before you remove anything: run that playbook again, or name the host "
            "in gpufleet_release.",
            unchanged=True,
        )


def clients_stopped() -> bool:
    """Whether what runs unattended must stay off the GPUs, because the driver may be half replaced."""
    try:
        record = load()
    except FileError:
        return False  # Every run reports such a file. It must not cost the node its policy and its cap.
    return bool(record and record.clients_stopped)


def add_fault(fault: str) -> None:
    """For a hook. Our drain hides the hook's own, so the fault has to block the return."""
    if not RECORD.path.exists():
        return
    with lock():
        record = load()
        if record and record.phase != QUARANTINED and fault not in record.faults:
            save(record._replace(faults=(*record.faults, fault)[:MOST_FAULTS]))
