"""Installs the simulator as a test machine's only driver."""

from __future__ import annotations

import hashlib
import os
import shutil
import socket
import stat
import subprocess
import sys
from pathlib import Path

from gpusim.bridge import SONAME
from gpusim.build import PACKAGE, build_library, commands, cuda_source, source, write_script
from gpusim.errors import SimulatorError
from gpusim.machine import SYSTEM_DIRECTORY, Machine
from gpusim.model import new_state

LIBRARY_FOLDER = PACKAGE.parent / "lib"
_LOADER_CONFIG = Path("/etc/ld.so.conf.d/gpusim.conf")
_COMMANDS = Path("/usr/bin")
_MAJOR, _CONTROL_MINOR = 195, 255


def refuse_real_driver() -> None:
    known = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
    found = [line.split()[-1] for line in known.splitlines() if SONAME in line and str(LIBRARY_FOLDER) not in line]
    smi = _COMMANDS / "nvidia-smi"
    if smi.exists() and b"gpusim" not in smi.read_bytes():
        found.append(str(smi))
    if found:
        raise SimulatorError(f"This machine has a real NVIDIA driver ({found[0]}). The simulator is for test machines.")


def install(boards: list[str], driver: str) -> bool:
    """True if that changed something. A machine with the same boards and driver keeps its state."""
    refuse_real_driver()
    new_state(boards, driver, "", False)
    os.umask(0o022)
    machine = Machine(SYSTEM_DIRECTORY)
    stamp = LIBRARY_FOLDER / hashlib.sha256((source(driver) + cuda_source()).encode()).hexdigest()
    changed = not stamp.exists()
    if changed:
        shutil.rmtree(LIBRARY_FOLDER, ignore_errors=True)
        build_library(LIBRARY_FOLDER, driver)
        _LOADER_CONFIG.write_text(f"{LIBRARY_FOLDER}\n")
        subprocess.run(["/sbin/ldconfig"], check=True)
        for name, text in commands(sys.executable).items():
            write_script(_COMMANDS / name, text)
        stamp.touch()
    try:
        state = machine.read().state
    except SimulatorError:
        state = {"gpus": [], "driver": None}
    if [gpu["board"] for gpu in state["gpus"]] != boards or state["driver"] != driver:
        machine.create(boards, driver, socket.gethostname())
        changed = True
    make_device_files(machine)
    return changed


def _remove_device_files() -> None:
    for path in (*Path("/dev").glob("nvidia[0-9]*"), Path("/dev/nvidiactl")):
        path.unlink(missing_ok=True)


def make_device_files(machine: Machine) -> None:
    minors = {f"nvidia{gpu['minor']}": gpu["minor"] for gpu in machine.read().gpus}
    for path in Path("/dev").glob("nvidia[0-9]*"):
        if path.name not in minors:
            path.unlink()
    for name, minor in {**minors, "nvidiactl": _CONTROL_MINOR}.items():
        path = Path("/dev", name)
        if not path.exists():
            os.mknod(path, stat.S_IFCHR, os.makedev(_MAJOR, minor))
            path.chmod(0o666)


def uninstall() -> None:
    refuse_real_driver()
    _remove_device_files()
    for path in (_LOADER_CONFIG, *(_COMMANDS / name for name in commands(""))):
        path.unlink(missing_ok=True)
    for folder in (LIBRARY_FOLDER, SYSTEM_DIRECTORY):
        shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["/sbin/ldconfig"], check=True)
