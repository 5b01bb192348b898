"""Unpacks the pynvml that the controller sent along with a module."""

from __future__ import annotations

import base64
import sys
import types
import zlib

ARGUMENT = "_gpufleet_binding"


def unpack(packed: str) -> types.ModuleType:
    binding = sys.modules["pynvml"] = types.ModuleType("pynvml")  # It looks itself up there.
    exec(compile(zlib.decompress(base64.b64decode(packed)), "pynvml.py", "exec", dont_inherit=True), binding.__dict__)
    return binding
