"""The runtimes' text files, some of which hold secrets."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, Optional

from .._base.edits import Edits, File
from .._base.errors import Invalid
from .._base.files import read_bytes

HEADER = "# Written by the Ansible role gpufleet.nvidia.container_toolkit, which overwrites edits.\n"
Texts = Dict[Path, Optional[str]]  # None stands for no file.

_SECRET = re.compile(r"""(?im)((?:password|auth|token|authorization)["']?\s*[=:]\s*).+|(://)[^/\s]+(?=@)""")


def read_text(path: Path) -> str | None:
    content = read_bytes(path)
    try:
        return None if content is None else content.decode()
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def is_ours(text: str | None) -> bool:
    return bool(text and text.startswith(HEADER))


def edits_for(texts: Texts) -> Edits:
    return Edits({path: None if text is None else _file(text) for path, text in texts.items()})


def _file(text: str) -> File:
    # A drop-in repeats the site's settings, a registry's password among them.
    return File(text.encode(), 0o600 if masked(text) != text and is_ours(text) else None)


def masked(text: str) -> str:
    return _SECRET.sub(lambda match: match[0] if match[0].endswith('""') else f"{match[1] or match[2]}***", text)
