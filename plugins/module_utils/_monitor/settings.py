"""The recorder's settings. The gpu_monitor role stores them, and the recorder and the readers load them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from .._base.durations import DAY, duration
from .._base.errors import Invalid
from .._base.paths import state_dir
from .._base.store import Document
from .._base.values import boolean, is_blank, number, quoted

MIB = 1 << 20
TEXTFILE = "gpufleet.prom"
STORED = Document("monitor.json", True)

_SIZES = {MIB: "m|mb|mib", 1 << 30: "g|gb|gib", 1 << 40: "t|tb|tib"}


class Settings(NamedTuple):
    """Times are in seconds and sizes in bytes."""

    directory: Path
    interval: float = 10.0
    max_age: float = 30 * DAY
    max_size: int = 1024 * MIB
    textfile_dir: Path | None = None
    textfile_interval: float = 60.0

    def stored(self) -> dict[str, Any]:
        """In the notation that `parse` reads."""
        return {
            "directory": str(self.directory),
            "interval": f"{self.interval:g}s",
            "max_age": f"{self.max_age:.0f}s",
            "max_size": f"{self.max_size // MIB}MiB",
            "textfile_dir": str(self.textfile_dir) if self.textfile_dir else False,
            "textfile_interval": f"{self.textfile_interval:g}s",
        }


def parse(raw: Mapping[str, Any], prefix: str = "", base: Settings | None = None) -> Settings:
    """Lays the values that are set over `base`. Messages name each as `prefix` and its key."""
    readers: dict[str, Any] = {
        "directory": _folder,
        "interval": lambda value, where: duration(value, where, 0.1, 3600),
        "max_age": lambda value, where: duration(value, where, DAY, 3650 * DAY, unit=DAY),
        "max_size": _size,
        "textfile_dir": lambda value, where: None if _off(value) else _folder(value, where),
        "textfile_interval": lambda value, where: duration(value, where, 0.1, 3600),
    }
    given = {
        key: read(raw[key], prefix + (key.replace("_", "-") if prefix == "--" else key))
        for key, read in readers.items()
        if not is_blank(raw.get(key))
    }
    return (base or Settings(state_dir() / "history"))._replace(**given)


def load() -> Settings:
    return parse(STORED.load() or {}, f"{STORED.path}: ")


def _off(value: Any) -> bool:
    return boolean(value) is False or str(value).strip().lower() == "none"


def _folder(raw: Any, where: str) -> Path:
    if not isinstance(raw, str) or not raw.strip().startswith("/") or not raw.strip().isprintable():
        raise Invalid(f"{where} {quoted(raw)} is not allowed. Allowed: the absolute path of a folder.")
    return Path(os.path.normpath(raw.strip()))


def _size(raw: Any, where: str) -> int:
    for size, unit in _SIZES.items():
        amount = number(raw, unit)
        if amount is not None and MIB <= amount * size <= 1 << 40:
            return int(amount * size) // MIB * MIB
        if amount is not None:
            break
    raise Invalid(f"{where} {quoted(raw)} is not allowed. Allowed: a number with MiB or GiB, from 1MiB to 1024GiB.")
