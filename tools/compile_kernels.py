"""Compiles the diagnostics' kernels to PTX with NVIDIA's NVRTC, and writes it as the Python file that nodes get."""

from __future__ import annotations

import argparse
import ctypes
import re
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent / "plugins/module_utils/_diagnostics"
OPTIONS = (b"--gpu-architecture=compute_70", b"--fmad=false")
# A driver refuses PTX that is newer than itself, and NVRTC always claims its own version. This one is CUDA 10.1's.
# ptxas refuses any instruction that the stated version lacks, so the tests prove the claim.
PTX_VERSION = "6.4"
HEADER = '"""kernels.c as PTX. `make ptx` writes this file, because only Python files travel to a node."""\n\n'


def compile_to_ptx(nvrtc_folder: Path, source: bytes) -> str:
    for builtins in nvrtc_folder.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    nvrtc = ctypes.CDLL(str(nvrtc_folder / "libnvrtc.so.12"))
    program = ctypes.c_void_p()

    def text(kind: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer)
        return buffer.value.decode()

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.c", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, len(OPTIONS), (ctypes.c_char_p * len(OPTIONS))(*OPTIONS)):
        sys.exit(text("ProgramLog"))
    return text("PTX")


def python_file(ptx: str) -> str:
    ptx = re.sub(r"(?m)^\.version .*", f".version {PTX_VERSION}", ptx)
    lines = [" ".join(line.partition("//")[0].split()) for line in ptx.splitlines()]
    return HEADER + 'PTX = b"""\\\n' + "".join(f"{line}\n" for line in lines if line) + '"""  # noqa: E501\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvrtc_folder", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    args.output.write_text(python_file(compile_to_ptx(args.nvrtc_folder, (PACKAGE / "kernels.c").read_bytes())))


if __name__ == "__main__":
    main()
