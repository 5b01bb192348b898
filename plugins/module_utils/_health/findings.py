"""What an examination gives, and how to read it."""

from __future__ import annotations

from typing import Sequence, TypedDict

PASS, WARN, FAIL = "pass", "warn", "fail"
NONE, RESET, REBOOT, REPLACE = "none", "reset", "reboot", "replace"
# Why a check did not run.
OFF, NOT_APPLICABLE, DENIED, ERROR, STARTING = "off", "not_applicable", "denied", "error", "starting"


class Process(TypedDict):
    pid: int
    name: str | None
    job: str | None


class Finding(TypedDict):
    """`summary` is the message without the GPU's name and its processes. An advisory warning drains no node."""

    check: str
    index: int | None
    uuid: str | None
    serial: str | None
    pci_bus_id: str | None
    severity: str
    message: str
    summary: str
    remedy: str
    code: int | None
    advisory: bool
    processes: list[Process]


class NotChecked(TypedDict):
    check: str
    index: int | None
    uuid: str | None
    reason: str
    cause: str


class Health(TypedDict):
    """The gravest finding comes first."""

    status: str
    findings: list[Finding]
    not_checked: list[NotChecked]


def errors(health: Health) -> list[NotChecked]:
    """The checks that should have given an answer and did not. With any of them, the node is not proved healthy."""
    return [row for row in health["not_checked"] if row["cause"] == ERROR]


def starting(health: Health) -> list[NotChecked]:
    """What is still coming up. Each either passes or fails by the end of the grace period."""
    return [row for row in health["not_checked"] if row["cause"] == STARTING]


def jobs(processes: Sequence[Process]) -> list[str]:
    return sorted({process["job"] for process in processes if process["job"]})


def headline(findings: Sequence[Finding], limit: int = 200) -> str:
    """The first finding in at most `limit` characters. The count of the others is never cut off."""
    first = findings[0]
    names = [first["serial"] and f"serial {first['serial']}", first["pci_bus_id"]]
    known = ", ".join(filter(None, [*names, *(f"job {job}" for job in jobs(first["processes"])[:2])]))
    parts = ["" if first["index"] is None else str(first["index"]), known and f"({known})"]
    gpu = f"GPU {' '.join(filter(None, parts))}: " if any(parts) else ""
    text = f"{first['check']}: {gpu}{first['summary']}"
    end = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
    return (text if len(text + end) <= limit else text[: max(limit - len(end) - 3, 0)] + "...") + end
