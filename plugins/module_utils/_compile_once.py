"""Importing this halves the cost of later imports from a zip file, as both a module's payload and gpufleet are.

zipimport compiles each file twice, once only to learn its name.
"""

from __future__ import annotations

import functools
import zipimport

_NAME = "_get_module_code"

if hasattr(zipimport, _NAME):
    setattr(zipimport, _NAME, functools.lru_cache(maxsize=None)(getattr(zipimport, _NAME)))
