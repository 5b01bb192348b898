"""Unpacks the pynvml that the controller sent along with a module."""

from __future__ import annotations

import base64
import json
import re
import sys
import types
import zlib
from typing import Any

ARGUMENT = "_gpufleet_binding"


def unpack(packed: str) -> types.ModuleType:
    """Runs a definition only when it is asked for, since compiling all of them would be the main cost of a run.

    The binding comes as its top-level statements, each with the name that it defines, or "" if it must run anyway.
    """
    statements: list[list[str]] = json.loads(zlib.decompress(base64.b64decode(packed)))
    waiting = {name: place for place, (name, _) in enumerate(statements) if name}
    binding = sys.modules["pynvml"] = types.ModuleType("pynvml")  # It looks itself up there.

    def run(places: list[int]) -> None:
        for place in places:  # The list grows by whatever its statements mention.
            places.extend(waiting.pop(word) for word in re.findall(r"\w+", statements[place][1]) if word in waiting)
        source = "\n".join(statements[place][1] for place in sorted(places))
        exec(compile(source, "pynvml.py", "exec", dont_inherit=True), vars(binding))

    def define(name: str) -> Any:
        if name not in waiting:
            raise AttributeError(name)
        run([waiting.pop(name)])
        return vars(binding)[name]

    vars(binding)["__getattr__"] = define
    run([place for place, (name, _) in enumerate(statements) if not name])
    return binding
