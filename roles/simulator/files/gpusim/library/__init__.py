"""The NVML functions, by subject. gpusim.abi says how to write one."""

from __future__ import annotations

import os


def load_all() -> None:
    for file in sorted(os.listdir(os.path.dirname(__file__))):
        if file.endswith(".py") and file != "__init__.py":
            __import__(f"{__name__}.{file[:-3]}")
