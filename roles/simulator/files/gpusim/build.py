"""Compiles libnvidia-ml.so.1 and libcuda.so.1, and writes the commands that go with them."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from gpusim import cuda
from gpusim.abi import CALLS
from gpusim.bridge import SONAME
from gpusim.cuda import build as cuda_build
from gpusim.errors import TEXTS, SimulatorError
from gpusim.library import load_all

PACKAGE = Path(__file__).resolve().parent


def compiler() -> str | None:
    return shutil.which(os.environ.get("CC") or "cc")


def bootstrap(then: str) -> str:
    """Python code that imports this package from where it lies, whatever the path, and goes on with `then`."""
    return (
        "import sys\n"
        f"sys.path.insert(0, {str(PACKAGE.parent)!r})\n"
        "import gpusim\n"
        "del sys.path[0]\n"
        f"import gpusim.{then}\n"
    )


def _stubs(module: str) -> str:
    """stubs.c, connected to that module of the package."""
    python = bootstrap(f"{module}; gpusim.{module}.connect(address)")
    code = f"exec({python!r}, ".replace("%", "%%") + "{'address': %llu})"
    escaped = "".join(f"\\{byte:03o}" for byte in code.encode())
    return f'#define BOOTSTRAP "{escaped}"\n{(PACKAGE / "stubs.c").read_text()}'


def cuda_source() -> str:
    return _stubs("cuda.session") + cuda_build.source()


def source(driver: str) -> str:
    """An older driver's library lacks the newer symbols."""
    load_all()
    texts = "".join(f'code == {number} ? "{text}" : ' for number, text in TEXTS.items())
    return "\n".join(
        [
            _stubs("bridge"),
            f'const char *nvmlErrorString(int code) {{ return {texts}"Unknown Error"; }}',
            *(
                f'STUB("{call.function.__module__}", {name})'
                for name, call in sorted(CALLS.items())
                if call.since <= int(driver)
            ),
        ]
    )


def build_library(folder: Path, driver: str) -> Path:
    _compile(folder, cuda.SONAME, cuda_source(), *cuda_build.FLAGS)
    return _compile(folder, SONAME, source(driver))


def _compile(folder: Path, soname: str, code: str, *flags: str) -> Path:
    program = compiler()
    if program is None:
        raise SimulatorError("The library needs a C compiler, and there is no cc. Install gcc.")
    folder.mkdir(parents=True, exist_ok=True)
    staged = folder / f".staged.{os.getpid()}"
    command = [program, "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", str(staged), "-x", "c", "-", "-ldl"]
    done = subprocess.run([*command, *flags], input=code, text=True, capture_output=True, check=False)
    if done.returncode:
        raise SimulatorError(f"{program} cannot build the library: {done.stderr.strip()[-500:]}")
    staged.chmod(0o755)
    staged.replace(folder / soname)
    return folder / soname


def commands(python: str) -> dict[str, str]:
    """The text of each command, by its name."""
    entries = {"gpusim": "cli", "nvidia-smi": "smi"}
    return {
        name: '#!/bin/sh\nexec {} -c {} "$@"\n'.format(
            shlex.quote(python), shlex.quote(bootstrap(f"{module}; sys.exit(gpusim.{module}.main(sys.argv[1:]))"))
        )
        for name, module in entries.items()
    }


def write_script(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
