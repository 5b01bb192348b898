"""What the page says about a host. GPUs of which the same is true share one note."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ...module_utils._audit.past import DAYS
from ...module_utils._base.cpu import format_ranges
from ...module_utils._base.maintenance_record import describe
from ...module_utils._base.values import listed
from ...module_utils._genv import reservations
from .._power.budgets import show_watts
from .report import Row
from .splits import show

# The states of a GPU's cell, worst first, and their words in the legend.
STATES = {
    "error": "error or failed check",
    "drift": "drift",
    "reboot": "awaits a reboot",
    "warn": "health warning",
    "odd": "odd one out",
    "info": "capped, held, reserved or skipped",
    "ok": "fine",
}
_MOST_REPAIRS = 4
_ODD = {"driver": ("driver", "hosts"), "gpu_count": ("GPU count", "hosts"), "vbios": ("VBIOS", "GPUs")}


class Note(NamedTuple):
    state: str
    label: str
    text: str
    wanted: str | None = None
    actual: str | None = None
    remedy: str | None = None
    gpus: tuple[int, ...] = ()

    @property
    def where(self) -> str:
        """The GPUs as ranges: 0-3, 6."""
        return format_ranges(self.gpus).replace(",", ", ")


def notes(row: Row) -> list[Note]:
    """Worst first."""
    grouped: dict[Note, set[int]] = {}
    for index, note in (*_faults(row), *_differences(row), *_remarks(row), *_genv(row), *_repairs(row)):
        grouped.setdefault(note, set()).update(() if index is None else (index,))
    found = [note._replace(gpus=tuple(sorted(indices))) for note, indices in grouped.items()]
    return sorted(found, key=lambda note: list(STATES).index(note.state))


def _faults(row: Row) -> Iterator[tuple[int | None, Note]]:
    if row["error"]:
        yield None, Note("error", row["status"], row["error"])
    if row.get("out_of_service"):
        yield None, Note("warn", "out of service", describe(row["out_of_service"]))
    lost = {gpu["index"]: gpu["error"] for gpu in row["gpus"] if gpu["error"]}
    for index, error in lost.items():
        yield index, Note("error", "error", f"it {_unlabelled(error, index, row)}")
    for miss in row["misses"]:
        if miss["index"] not in lost:
            yield miss["index"], Note("error", "policy", _unlabelled(miss["message"], miss["index"], row))
    told = {("lost", index) for index in lost} | {("pending_modes", pending["index"]) for pending in row["pending"]}
    for finding in row["health"]["findings"]:
        index = finding["index"]
        if (finding["check"], index) not in told and finding["message"] != row["error"]:
            state = "error" if finding["severity"] == "fail" else "warn"
            remedy = None if finding["remedy"] == "none" else finding["remedy"]
            # A board that the driver does not list has no cell to name it. A report of 1.0.0 has no summary.
            text = finding.get("summary") if index is not None else None
            yield index, Note(state, "health", text or _unlabelled(finding["message"], index, row), remedy=remedy)


def _unlabelled(message: str, index: int | None, row: Row) -> str:
    """A message without the GPU's name at its start, which the note has anyway."""
    for gpu in row["gpus"]:
        if gpu["index"] == index:
            for label in (f"GPU {index} ({gpu['name']}, {gpu['uuid']})", f"GPU {index}"):
                if message.startswith((label + ":", label + " ")):
                    return message[len(label) :].lstrip(": ")
    return message


def _differences(row: Row) -> Iterator[tuple[int | None, Note]]:
    for change in row["changes"]:
        wanted, actual = (show(change["setting"], change[side]) for side in ("after", "before"))
        yield change["index"], Note("drift", "drift", change["setting"], wanted, actual)
    unstaged = {(change["index"], change["setting"]) for change in row["changes"]}
    for pending in row["pending"]:
        staged = (pending["index"], pending["setting"]) not in unstaged
        text = "is set, and waits for a reboot" if staged else "will need a reboot once it is set"
        yield pending["index"], Note("reboot", "reboot", f"{pending['setting']} {text}")
    for odd in row["odd"]:
        what, peers = _ODD[odd["what"]]
        text = f"{what} {odd['value']}, where {odd['agree']} of {odd['peers']} like {peers} have {odd['usual']}"
        yield odd["index"], Note("odd", "odd", text)


def _genv(row: Row) -> Iterator[tuple[int | None, Note]]:
    genv = row.get("genv") or {"reservations": [], "problems": []}  # A slice of release 1.0.0 lacks the key.
    for problem in genv["problems"]:
        yield None, Note("error", "genv", problem)
    for reservation in genv["reservations"]:
        yield reservation["index"], Note("info", "reserved", reservations.describe(reservation))


def _remarks(row: Row) -> Iterator[tuple[int | None, Note]]:
    # A slice of release 1.0.0 lacks the cap's end and the budget.
    if row["power_cap"]:
        until = f" until {row['power_cap_until']}" if row.get("power_cap_until") else ""
        for index in [gpu["index"] for gpu in row["gpus"]] or [None]:
            yield index, Note("info", "power cap", f"a cap of {row['power_cap']} is in force{until}")
    budget = row.get("power_budget")
    if budget:
        groups = ", ".join(f"{name} ({show_watts(watts)})" for name, watts in budget["groups"].items())
        shares = {gpu["index"]: budget["shares"].get(gpu["uuid"]) for gpu in row["gpus"]} or {None: None}
        for index, share in shares.items():
            text = (
                f"its share is {show_watts(share)} of {groups}" if share else f"it has no share of its own in {groups}"
            )
            yield index, Note("info", "power budget", text)
    for held in row["held"]:
        yield held["index"], Note("info", "held", f"{held['setting']} is not compared: {held['reason']}")
    missed = {(miss["index"], miss["setting"]) for miss in row["misses"]}
    for skipped in row["unsupported"]:
        if (skipped["index"], skipped["setting"]) not in missed:
            yield skipped["index"], Note("info", "skipped", f"{skipped['setting']}: {skipped['reason']}")
    live = {miss["message"] for miss in row["misses"]}
    for miss in row["unattended_misses"]:
        if miss["message"] not in live:
            text = _unlabelled(miss["message"], miss["index"], row)
            yield miss["index"], Note("info", "missed", f"at boot or by the timer: {text}")
    for warning in row.get("policy_warnings", ()):
        yield None, Note("info", "policy", warning)
    if row["stored_policy_differs"]:
        yield None, Note("info", "stored", "The node's stored policy is not the inventory's. It returns at a reboot.")


def _repairs(row: Row) -> Iterator[tuple[int | None, Note]]:
    texts = [
        f"{one['time'][:10]} {one['remedy'].replace('_', ' ')}, {one['serial'] or one['uuid'] or 'the node'}"
        for one in reversed(row.get("repairs", ()))
    ]
    if texts:
        text = listed(texts, "; ", most=_MOST_REPAIRS)
        yield None, Note("info", "repairs", f"{len(texts)} in {DAYS} days: {text}")
