"""What is kept on a node. The state directory outlasts a reboot, and the run directory does not."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any, ContextManager

from ._errors import GpuFleetError
from ._files import read_document, remove, write_document
from ._locks import locked

LOCK_WAIT = 300.0
BOOT_UNIT = Path("/etc/systemd/system/gpufleet-apply.service")


def state_dir() -> Path:
    return Path(os.environ.get("GPUFLEET_STATE_DIR") or "/var/lib/gpufleet")


def run_dir() -> Path:
    return Path(os.environ.get("GPUFLEET_RUN_DIR") or "/run/gpufleet")


def writer_lock(check: bool = False, wait: float = LOCK_WAIT) -> ContextManager[None]:
    """Keeps writers apart. Check mode takes no lock, so that it needs no root and writes nothing."""
    return contextlib.nullcontext() if check else locked(run_dir() / "lock", wait)


def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


class Document:
    """One stored file, with the keys that it must have and their types."""

    def __init__(self, name: str, lasting: bool, **required: type) -> None:
        self._name = name
        self._lasting = lasting
        self._required = required

    @property
    def path(self) -> Path:
        return (state_dir() if self._lasting else run_dir()) / self._name

    def load(self) -> dict[str, Any] | None:
        document = read_document(self.path)
        # The boot id covers a run directory that is not on a tmpfs.
        if document is None or (not self._lasting and document.pop("boot_id", None) != boot_id()):
            return None
        for key, kind in self._required.items():
            if not isinstance(document.get(key), kind):
                raise GpuFleetError(f"{self.path} is damaged: {key} is not a {kind.__name__}. Repair or remove it.")
        return document

    def save(self, document: dict[str, Any] | None, check: bool = False) -> bool:
        """Stores the document, or removes it for None. True if that is a change."""
        if document is None:
            changed = self.path.exists()
            if changed and not check:
                remove(self.path)
            return changed
        with contextlib.suppress(GpuFleetError):  # What cannot be read is replaced.
            if self.load() == document:
                return False
        if not check:
            write_document(self.path, document if self._lasting else {"boot_id": boot_id(), **document})
        return True


POLICY = Document("policy.json", True, policy=dict)
POWER_CAP = Document("power_cap.json", True, before=dict)
NODE = Document("node.json", True)
FUTILE_REBOOT = Document("futile_reboot.json", True, pending=list)
MAINTENANCE = Document("maintenance.json", True)
CLOCK_LOCKS = Document("locked_clocks.json", False, gpus=dict)
MISSES = Document("misses.json", False, misses=list)


def load_policy() -> dict[str, Any] | None:
    document = POLICY.load()
    return document["policy"] if document else None


def load_node() -> dict[str, Any]:
    """What the node_tool role stored for hooks and units."""
    return {"expected_gpus": None, "health": {}, "library_path": None, **(NODE.load() or {})}


def load_misses() -> list[dict[str, Any]]:
    """What the last unattended run of this boot could not do: index, uuid, setting and message."""
    document = MISSES.load()
    return document["misses"] if document else []


def stored_library_path() -> str | None:
    for stored in (POLICY, NODE):
        with contextlib.suppress(GpuFleetError):  # Whoever needs the rest of a damaged file reports it.
            path = (stored.load() or {}).get("library_path")
            if path:
                return str(path)
    return None
