"""Builds the gpufleet command: the node code and the controller's pynvml, in one archive."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

from .payload import binding_source

_NODE_CODE = Path(__file__).parents[2] / "module_utils"
_MAIN = b"""\
import os
import sys

# A caller such as slurmd may have closed the standard streams, and a file of ours must not take their place.
while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
    os.set_inheritable(descriptor, True)
os.close(descriptor)
for name in ("stdout", "stderr"):
    setattr(sys, name, getattr(sys, name) or open(os.devnull, "w"))

# Imports go through an open descriptor, so that replacing this file does not break a process that runs from it.
pinned = f"/proc/self/fd/{os.open(sys.path[0], os.O_RDONLY)}"
if os.path.exists(pinned):
    sys.path[0] = pinned

import gpufleet._base.bytecode
from gpufleet._cli.main import run

run()
"""


def build() -> bytes:
    """The same sources give the same bytes. Nothing is compressed, since zlib builds differ in their output."""
    files = {"__main__.py": _MAIN, "gpufleet/__init__.py": b""}
    for path in _NODE_CODE.rglob("*.py"):
        files[f"gpufleet/{path.relative_to(_NODE_CODE).as_posix()}"] = path.read_bytes()
    binding = binding_source()
    if binding:
        files["pynvml.py"] = binding
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in sorted(files.items()):
            zipped.writestr(zipfile.ZipInfo(name), content)
    return archive.getvalue()
