"""A set of edits to text files, which can be shown, made and taken back."""

from __future__ import annotations

import re
import stat
from pathlib import Path
from typing import Dict, Optional

from .._errors import GpuFleetError, Invalid
from .._files import read_bytes, remove, write_atomically

HEADER = "# Written by the Ansible role gpufleet.nvidia.container_toolkit, which overwrites edits.\n"
Texts = Dict[Path, Optional[str]]  # None stands for no file.

_SECRET = re.compile(r"""(?im)((?:password|auth|token|authorization)["']?\s*=\s*).+|(://)[^/\s]+(?=@)""")


def read_text(path: Path) -> str | None:
    content = read_bytes(path)
    try:
        return None if content is None else content.decode()
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


class Edits:
    """Those of the wanted texts that differ from what is on disk."""

    def __init__(self, wanted: Texts) -> None:
        found = {path: read_text(path) for path in wanted}
        self._after = {path: text for path, text in wanted.items() if text != found[path]}
        self._before = {path: found[path] for path in self._after}
        self._modes = {path: stat.S_IMODE(path.stat().st_mode) for path in self._after if found[path] is not None}

    @property
    def paths(self) -> list[str]:
        return [str(path) for path in self._after]

    def diff(self) -> list[dict[str, str]]:
        return [
            {
                "before_header": str(path),
                "after_header": str(path),
                "before": _masked(self._before[path]),
                "after": _masked(text),
            }
            for path, text in self._after.items()
        ]

    def make(self) -> None:
        try:
            self._write(self._after)
        except GpuFleetError:
            self.take_back()
            raise

    def take_back(self) -> None:
        self._write({path: text for path, text in reversed(self._before.items()) if read_text(path) != text})

    def _write(self, texts: Texts) -> None:
        for path, text in texts.items():
            if text is None:
                remove(path)
            else:
                # A drop-in repeats the site's settings, a registry's password among them.
                mode = 0o600 if _masked(text) != text and text.startswith(HEADER) else self._modes.get(path)
                write_atomically(path, text.encode(), mode)


def _masked(text: str | None) -> str:
    return _SECRET.sub(lambda match: match[0] if match[0].endswith('""') else f"{match[1] or match[2]}***", text or "")
