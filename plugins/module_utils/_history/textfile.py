"""Health and drift as a file for node_exporter's textfile collector."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any, Iterable, NamedTuple

from .._engine import drift
from .._errors import GpuFleetError
from .._files import write_atomically
from .._health.check import driver_failure, examine_session
from .._nvml import Nvml
from .settings import TEXTFILE, Settings

_STATUS = {"pass": 0, "warn": 1, "fail": 2}


class State(NamedTuple):
    """What is not known is None, and its metrics are left out."""

    health: dict[str, Any] | None = None
    drift: dict[str, Any] | None = None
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
    if state.health:
        findings, labels = state.health["findings"], ("check", "severity", "remedy", "uuid")
        parts += [
            _gauge("health_status", "0 for pass, 1 for warn, 2 for fail.", _STATUS[state.health["status"]]),
            _counts("health_findings", "Findings of the health checks.", findings, labels),
        ]
    if state.drift:
        changes, misses = state.drift["changes"], state.drift["misses"]
        parts += [
            _gauge("drifted_settings", "How many settings differ from the stored policy or power cap.", len(changes)),
            _counts(
                "drift", "A setting that differs from the stored policy or power cap.", changes, ("setting", "uuid")
            ),
            _gauge("policy_misses", "How many wishes of the stored policy cannot be met.", len(misses)),
            _gauge("reboot_required", "1 while a mode of the policy is pending.", int(state.drift["reboot_required"])),
        ]
    return "".join(parts)


def _family(name: str, meaning: str, series: Iterable[tuple[str, float]]) -> str:
    lines = "".join(f"gpufleet_{name}{labels} {value}\n" for labels, value in series)
    return f"# HELP gpufleet_{name} {meaning}\n# TYPE gpufleet_{name} gauge\n{lines}" if lines else ""


def _gauge(name: str, meaning: str, value: float) -> str:
    return _family(name, meaning, [("", value)])


def _counts(name: str, meaning: str, rows: list[dict[str, Any]], keys: tuple[str, ...]) -> str:
    # Counted, because two series with the same labels make node_exporter drop one and log an error.
    counts = Counter("{" + ",".join(f'{key}="{_escaped(row.get(key))}"' for key in keys) + "}" for row in rows)
    return _family(name, meaning, sorted(counts.items()))


def _escaped(value: Any) -> str:
    return str(value or "").replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
