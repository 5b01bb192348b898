"""Unpacks the pynvml that the controller sent along with a module."""

from __future__ import annotations

import base64
import json
import sys
import types
import zlib
from typing import Any, Callable

ARGUMENT = "_gpufleet_binding"


def unpack(packed: str) -> types.ModuleType:
    """The binding comes in parts, because compiling all its functions would be the main cost of a run."""
    rest, functions = json.loads(zlib.decompress(base64.b64decode(packed)))
    binding = sys.modules["pynvml"] = types.ModuleType("pynvml")  # It looks itself up there.
    names = binding.__dict__

    def run(source: str) -> None:
        exec(compile(source, "pynvml.py", "exec", dont_inherit=True), names)

    def on_first_call(name: str) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            if names[name] is call:
                run(functions[name])
            return names[name](*args, **options)

        return call

    names.update({name: on_first_call(name) for name in functions})
    run(rest)
    return binding
