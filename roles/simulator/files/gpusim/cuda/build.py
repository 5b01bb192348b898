"""The C source of libcuda.so.1."""

from __future__ import annotations

from pathlib import Path

from gpusim.cuda import calls  # noqa: F401 (it fills CALLS)
from gpusim.cuda.session import CALLS

_FOLDER = Path(__file__).resolve().parent
# The host's compiler must round each operation as the kernels write it.
FLAGS = ("-O2", "-march=native", "-ffp-contract=off", "-fno-strict-aliasing", "-Wl,-Bsymbolic", "-lm")


def source() -> str:
    """What follows stubs.c. kernels.c is a link to the diagnostics' own file."""
    host = (_FOLDER / "host.c").read_text().replace('#include "kernels.c"', (_FOLDER / "kernels.c").read_text())
    return "\n".join([host, *(f"CUDA_STUB({name})" for name in sorted(CALLS))])
