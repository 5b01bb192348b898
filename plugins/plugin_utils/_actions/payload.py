"""Packs what an action sends along with its module."""

from __future__ import annotations

import base64
import importlib.util
import zlib
from pathlib import Path


def binding_source() -> bytes | None:
    spec = importlib.util.find_spec("pynvml")
    # The unrelated PyPI project "pynvml" is a package of that name. NVIDIA's is a single file.
    if spec is None or spec.submodule_search_locations or not spec.origin:
        return None
    return Path(spec.origin).read_bytes()


def pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content)).decode()
