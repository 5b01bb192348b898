"""Stores the recorder's settings for the gpu_monitor role, and clears up after it."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Mapping, TypedDict

from .._base.errors import Damaged, Invalid
from .._base.files import remove
from .._base.paths import run_dir
from .._base.values import parse_boolean
from . import control, launch, settings
from .dayfile import day_files
from .settings import STORED, TEXTFILE, Settings

DEBIAN_TEXTFILE_DIR = "/var/lib/prometheus/node-exporter"
_PREFIX = "gpu_monitor_"


class Installed(TypedDict):
    changed: bool
    diff: dict[str, str]
    outdated: bool  # The recorder last started with other settings, or from another gpufleet.
    stale_textfile: str | None  # In the folder that was set before. It is removed once the recorder has restarted.
    warnings: list[str]


def install(raw: Mapping[str, Any], check: bool) -> Installed:
    wanted, old = settings.parse(raw, _PREFIX, settings.parse({"textfile_dir": DEBIAN_TEXTFILE_DIR})), _stored()
    for key, folder in (("directory", wanted.directory), ("textfile_dir", wanted.textfile_dir)):
        if folder and folder.exists() and not folder.is_dir():
            raise Invalid(f"{_PREFIX}{key} {folder} is a file. Allowed: a folder, which need not exist yet.")
    warnings = []
    if old and old.directory != wanted.directory and day_files(old.directory):
        warnings.append(
            f"The history so far stays in {old.directory}. Move its files to {wanted.directory}, or remove them."
        )
    moved = old and old.textfile_dir and old.textfile_dir != wanted.textfile_dir
    return {
        "changed": STORED.save(wanted.stored(), check),
        "diff": {"before": _text(old), "after": _text(wanted)},
        "outdated": launch.is_outdated(),
        "stale_textfile": str(old.textfile_dir / TEXTFILE) if old and old.textfile_dir and moved else None,
        "warnings": warnings,
    }


def uninstall(keep: Any, check: bool) -> dict[str, Any]:
    """Only files with our names go, since a folder may be shared."""
    keep_history = parse_boolean(keep, f"{_PREFIX}keep_history", default=False)
    old = _stored()
    files = [*run_dir().glob("recorder/*")]
    folders = [run_dir() / "recorder"]
    if old:
        files += [old.textfile_dir / TEXTFILE] if old.textfile_dir else []
        files += [] if keep_history else day_files(old.directory)
        folders += [old.directory] if old.directory == settings.parse({}).directory else []
    present = [path for path in (*files, STORED.path) if path.exists()]
    if not check:
        for path in present:
            remove(path)
        for folder in folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
    return {"changed": bool(present), "diff": {"before": _listing(present), "after": ""}}


def pause(check: bool) -> dict[str, Any]:
    if not STORED.path.exists():
        return {"changed": False}
    return {"changed": not control.paused() if check else control.pause()}


def resume(check: bool) -> dict[str, Any]:
    return {"changed": control.REQUEST.path.exists() if check else control.resume()}


def _stored() -> Settings | None:
    with contextlib.suppress(Damaged, Invalid):  # It is replaced. One of an unknown version raises, and stays.
        return settings.load() if STORED.path.exists() else None
    return None


def _text(stored: Settings | None) -> str:
    return json.dumps(stored.stored(), indent=2) + "\n" if stored else ""


def _listing(paths: list[Path]) -> str:
    return "".join(f"{path}\n" for path in paths)
