"""What the page says about a host. GPUs of which the same is true share one note."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

from ...module_utils._report import notation
from .report import Row

# The states of a GPU's cell, worst first, and their words in the legend.
STATES = {
    "error": "error or failed check",
    "drift": "drift",
    "reboot": "awaits a reboot",
    "warn": "health warning",
    "odd": "odd one out",
    "info": "capped, held or skipped",
    "ok": "fine",
}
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
        starts = [index for index in self.gpus if index - 1 not in self.gpus]
        ends = [index for index in self.gpus if index + 1 not in self.gpus]
        return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends))


def notes(row: Row) -> list[Note]:
    """Worst first."""
    grouped: dict[Note, set[int]] = {}
    for index, note in (*_faults(row), *_differences(row), *_remarks(row)):
        grouped.setdefault(note, set()).update(() if index is None else (index,))
    found = [note._replace(gpus=tuple(sorted(indices))) for note, indices in grouped.items()]
    return sorted(found, key=lambda note: list(STATES).index(note.state))


def _faults(row: Row) -> Iterator[tuple[int | None, Note]]:
    if row["error"]:
        yield None, Note("error", row["status"], row["error"])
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
            yield index, Note(state, "health", _unlabelled(finding["message"], index, row), remedy=remedy)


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
        wanted, actual = (_value(change["setting"], change[side]) for side in ("after", "before"))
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


def _value(setting: str, value: Any) -> str:
    return notation(value) + (" W" if setting == "power_limit" else "")


def _remarks(row: Row) -> Iterator[tuple[int | None, Note]]:
    if row["power_cap"]:
        for index in [gpu["index"] for gpu in row["gpus"]] or [None]:
            yield index, Note("info", "power cap", f"a cap of {row['power_cap']} is in force")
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
    if row["stored_policy_differs"]:
        yield None, Note("info", "stored", "The node's stored policy is not the inventory's. It returns at a reboot.")
