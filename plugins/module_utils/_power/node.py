"""What a node can do about power with no controller, and the timer that ends a cap."""

from __future__ import annotations

import contextlib
import math
import time
import zipfile

from .._base import systemd
from .._base.edits import File
from .._base.errors import FileError
from .._base.install import Unit, install
from .._base.paths import BOOT_UNIT, COMMAND, UNIT_FOLDER
from .._policy.power_records import LIFTED_CAP, load_cap

TIMER, SERVICE = "gpufleet-end-cap.timer", "gpufleet-end-cap.service"
UPGRADE = "Run the playbook configure to install the current one."

_HEAD = """\
# Managed by the module gpufleet.nvidia.power_cap. It goes when the cap is lifted.
[Unit]
Description=Lift the GPU power cap when its time is over
"""
_SERVICE_TEXT = f"""{_HEAD}After=gpufleet-apply.service

[Service]
Type=oneshot
ExecStart={COMMAND} end-cap
# 1 is a lost GPU that is still capped, or a node in maintenance.
SuccessExitStatus=1
TimeoutStartSec=900
"""
_TIMER_TEXT = f"""{_HEAD}
[Timer]
OnCalendar={{end}}
AccuracySec=1s
# For an end that passed while the node was off, and for a try that failed. Before the end, the service does nothing.
OnActiveSec=1s
OnUnitInactiveSec=5min

[Install]
WantedBy=timers.target
"""


def command_is_old() -> bool:
    """Whether the installed gpufleet knows only the plain cap, as that of 1.0.0 does."""
    try:
        with zipfile.ZipFile(COMMAND) as command:
            return "gpufleet/_cli/commands/end_cap.py" not in command.namelist()
    except FileNotFoundError:
        return False
    except (OSError, zipfile.BadZipFile):
        return True


def why_no_timer() -> str | None:
    if not COMMAND.exists():
        return f"this node has no gpufleet command. {UPGRADE}"
    if command_is_old():
        return f"this node's gpufleet command is too old. {UPGRADE}"
    return None if systemd.is_running() else "this node does not run systemd."


def reboot_warnings(what: str) -> list[str]:
    if BOOT_UNIT.exists():
        return []
    return [f"The {what} will not outlast a reboot: this node lacks the gpu_config role's boot unit."]


def start_timer(until: float) -> None:
    end = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(math.ceil(until)))
    texts = {SERVICE: _SERVICE_TEXT, TIMER: _TIMER_TEXT.format(end=end)}
    files = {UNIT_FOLDER / name: File(text.encode(), 0o644) for name, text in texts.items()}
    install(files, [Unit(TIMER, enabled=True, started=True)], check=False)


def remove_timer(from_service: bool = False) -> None:
    """Unless it has work left: a cap with an end, which may have come a moment ago, or a lift to finish."""
    if not (UNIT_FOLDER / TIMER).exists():
        return
    cap = None
    with contextlib.suppress(FileError):  # No timer can tell when a damaged cap ends.
        cap = load_cap()
    if cap.until if cap else LIFTED_CAP.exists():
        return
    units = [Unit(TIMER, enabled=False, started=False), Unit(SERVICE, started=None if from_service else False)]
    install({UNIT_FOLDER / TIMER: None, UNIT_FOLDER / SERVICE: None}, units, check=False)
