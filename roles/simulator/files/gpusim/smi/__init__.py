"""The simulator's nvidia-smi: the default table, -L, CSV queries and the reset. It reads only through pynvml."""

from __future__ import annotations

import importlib.util
import os
import sys


def main(argv: list[str]) -> int:
    # The simulator role puts the controller's pynvml beside the package.
    sys.path.append(os.path.abspath(os.path.join(__file__, "..", "..", "..")))
    if importlib.util.find_spec("pynvml") is None:
        print("The simulator's nvidia-smi needs the Python package nvidia-ml-py, here or on the controller.")
        return 255
    from .command import run

    return run(argv)
