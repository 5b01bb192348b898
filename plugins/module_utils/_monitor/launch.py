"""What the running recorder was started from. Another role, or a run that broke off, may have replaced it since."""

from __future__ import annotations

import contextlib
import os
import sys

from .._base.errors import FileError
from .._base.store import Document
from .settings import STORED

_LAUNCH = Document("recorder/launch.json", False, files=dict)


def remember() -> None:
    _LAUNCH.save({"files": {path: _stamp(path) for path in (os.path.abspath(sys.argv[0]), str(STORED.path))}})


def is_outdated() -> bool:
    with contextlib.suppress(FileError):
        launch = _LAUNCH.load()
        return launch is not None and any(_stamp(path) != stamp for path, stamp in launch["files"].items())
    return True


def _stamp(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(path).st_mtime_ns
    return None
