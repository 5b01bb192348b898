"""Health and drift as a file for node_exporter's textfile collector."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from typing import Any, Iterable, Mapping, NamedTuple

from .._base.errors import FileError, GpuFleetError
from .._base.files import write_atomically
from .._base.maintenance_record import out_of_service
from .._base.process import ProgramError
from .._genv import services
from .._health import ledger
from .._health.findings import Health, errors
from .._health.run import driver_failure, examine_session
from .._nvml.session import Nvml
from .._policy.apply import drift
from .._policy.types import Drift
from .settings import TEXTFILE, Settings

_STATUS = {"pass": 0, "warn": 1, "fail": 2}


class State(NamedTuple):
    """What is not known is None, and its metrics are left out."""

    health: Health | None = None
    drift: Drift | None = None
    attached: bool = False
    paused: bool = False


PAUSED = State(paused=True)


def from_session(nvml: Nvml) -> State:
    return State(examine_session(nvml), drift(nvml), attached=True)


def without_session(error: GpuFleetError) -> State:
    return State(driver_failure(error))


def write(settings: Settings, state: State, history_ok: bool) -> None:
    if settings.textfile_dir:
        text = render(state, history_ok, settings.textfile_interval)
        write_atomically(settings.textfile_dir / TEXTFILE, text.encode(errors="replace"), 0o644)


def render(state: State, history_ok: bool, interval: float) -> str:
    parts = [
        _gauge("textfile_timestamp_seconds", "When this file was written.", int(time.time())),
        _gauge("textfile_interval_seconds", "How often this file is written.", interval),
        _gauge("recorder_attached", "1 while the recorder has a working driver.", int(state.attached)),
        _gauge("recorder_paused", "1 while the recorder stays off the GPUs on request.", int(state.paused)),
        _gauge("recorder_history_ok", "0 while the history cannot be written or is at its limit.", int(history_ok)),
    ]
    out = out_of_service()
    parts += [
        _gauge("out_of_service", "1 while gpufleet has the node out of service.", int(out is not None)),
        _counts(
            "maintenance", "Who has the node out of service, and its phase.", [out] if out else [], ("owner", "phase")
        ),
    ]
    parts.append(_genv_services())
    if state.health:
        findings, labels = state.health["findings"], ("check", "severity", "remedy", "uuid")
        parts += [
            _gauge("health_status", "0 for pass, 1 for warn, 2 for fail.", _STATUS[state.health["status"]]),
            _counts("health_findings", "Findings of the health checks.", findings, labels),
            _counts("health_check_errors", "Checks that could not be made.", errors(state.health), ("check", "uuid")),
            *_boards(),
        ]
    if state.drift:
        changes, unapplied = state.drift["changes"], state.drift["errors"]
        parts += [
            _gauge("drifted_settings", "How many settings differ from the stored policy or power cap.", len(changes)),
            _counts(
                "drift", "A setting that differs from the stored policy or power cap.", changes, ("setting", "uuid")
            ),
            _gauge("policy_misses", "How many settings of the stored policy cannot be applied.", len(unapplied)),
            _gauge("reboot_required", "1 while a mode of the policy is pending.", int(state.drift["reboot_required"])),
        ]
    return "".join(parts)


def _genv_services() -> str:
    series = []
    with contextlib.suppress(ProgramError):  # Without an answer from systemd, nothing is known.
        series = [(_labels({"service": name}, ("service",)), int(up)) for name, up in services.running().items()]
    return _family("genv_service_up", "1 while an installed genv service runs.", series)


def _boards() -> list[str]:
    boards: list[ledger.Board] = []
    with contextlib.suppress(FileError):  # The check `records` reports it.
        boards = [board for board in ledger.load().boards.values() if board["present"]]
    events = {
        kind: [(_labels(board, ("uuid",)), [one["kind"] for one in board["events"]].count(kind)) for board in boards]
        for kind in (ledger.FAULT, ledger.REPAIR)
    }
    return [
        _counts("board_info", "The board behind a UUID.", boards, ("name", "pci_bus_id", "serial", "uuid")),
        _family("board_faults", "How many faults of a board the ledger holds.", events[ledger.FAULT]),
        _family("board_repairs", "How many repairs of a board the ledger holds.", events[ledger.REPAIR]),
    ]


def _family(name: str, meaning: str, series: Iterable[tuple[str, float]]) -> str:
    lines = "".join(f"gpufleet_{name}{labels} {value}\n" for labels, value in series)
    return f"# HELP gpufleet_{name} {meaning}\n# TYPE gpufleet_{name} gauge\n{lines}" if lines else ""


def _gauge(name: str, meaning: str, value: float) -> str:
    return _family(name, meaning, [("", value)])


def _counts(name: str, meaning: str, rows: Iterable[Mapping[str, Any]], keys: tuple[str, ...]) -> str:
    # Counted, because two series with the same labels make node_exporter drop one and log an error.
    return _family(name, meaning, sorted(Counter(_labels(row, keys) for row in rows).items()))


def _labels(row: Mapping[str, Any], keys: tuple[str, ...]) -> str:
    return "{" + ",".join(f'{key}="{_escaped(row.get(key))}"' for key in keys) + "}"


def _escaped(value: Any) -> str:
    return str(value or "").replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
