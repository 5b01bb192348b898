"""Stops and starts the services of ours that hold the GPUs open."""

from __future__ import annotations

from typing import Sequence

from .._base import dcgm_record, systemd
from .._base.locks import writer_lock
from .._base.paths import UNIT_FOLDER
from .._monitor import control

RECORDER = "gpufleet-record.service"
# The boot unit, the udev rule and the periodic health hook read the record, and keep off by themselves.
OUR_UNITS = (RECORDER, "gpufleet-correct.timer", "gpufleet-genv-enforce.service", "gpufleet-genv-monitor.service")


def running() -> list[str]:
    """A recorder that an admin has paused stays as it is."""
    dcgm = (dcgm_record.EXPORTER, dcgm_record.ENGINE) if dcgm_record.RECORD.path.exists() else ()
    return [
        unit for unit in (*OUR_UNITS, *dcgm) if systemd.is_active(unit) and not (unit == RECORDER and control.paused())
    ]


def stop(units: Sequence[str]) -> None:
    with writer_lock():  # So that an unattended run that has begun has also ended.
        for unit in units:
            if unit == RECORDER:
                control.pause()  # It lets go of the GPUs, and goes on writing its metrics.
            else:
                systemd.systemctl("stop", unit)


def start(units: Sequence[str]) -> None:
    for unit in units:
        if unit == RECORDER:
            control.resume()
        elif unit not in OUR_UNITS or (UNIT_FOLDER / unit).exists():  # Its role may have been removed meanwhile.
            systemd.systemctl("start", unit)
