"""Where things are on a node."""

from __future__ import annotations

import os
from pathlib import Path

COMMAND = Path("/usr/local/bin/gpufleet")
HOOK_FOLDER = Path("/usr/local/lib/gpufleet")
UNIT_FOLDER = Path("/etc/systemd/system")
BOOT_UNIT = UNIT_FOLDER / "gpufleet-apply.service"


def state_dir() -> Path:
    """What outlasts a reboot."""
    return Path(os.environ.get("GPUFLEET_STATE_DIR") or "/var/lib/gpufleet")


def run_dir() -> Path:
    """What is void after a reboot."""
    return Path(os.environ.get("GPUFLEET_RUN_DIR") or "/run/gpufleet")


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
