"""Where pynvml comes from: the controller sends it, or the node has it."""

from __future__ import annotations

import importlib
import json
import re
import sys
import types
from typing import Any

from .._base.errors import GpuFleetError
from .._base.payload import unpack


def import_binding() -> types.ModuleType:
    try:
        return importlib.import_module("pynvml")
    except ImportError as error:
        raise GpuFleetError(
            "Neither the controller nor this node has the Python package nvidia-ml-py. "
            "Install it beside Ansible on the controller: pip install nvidia-ml-py."
        ) from error


def binding_from_payload(payload: str) -> types.ModuleType:
    """The payload holds pynvml's top-level statements, each with the name that it defines, or "" if it must run anyway.

    A definition runs only when it is asked for: compiling all of them puts a module above its bound in `make bench`.
    """
    statements: list[list[str]] = json.loads(unpack(payload))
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
