"""A simulated host in a folder of this machine, for Ansible's local connection. It needs no root."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from gpusim import cuda
from gpusim.bridge import MARKER, SONAME
from gpusim.build import bootstrap, build_library, commands, compiler, write_script
from gpusim.errors import SimulatorError
from gpusim.machine import Machine, first_state

_BUG_REPORT = """#!/bin/sh
while [ $# -gt 0 ]; do [ "$1" = --output-file ] && file=$2; shift; done
nvidia-smi | gzip >"${file:-nvidia-bug-report.log}.gz"
"""


def prepare_loader(folder: Path, driver: str, compiled: bool | None = None) -> dict[str, str]:
    """The environment under which Python gets the simulator for libnvidia-ml.so.1. Hosts may share the folder."""
    if compiled is not False:
        try:
            if not all((folder / name).exists() for name in (SONAME, cuda.SONAME)):
                build_library(folder, driver)
            return {"LD_LIBRARY_PATH": str(folder)}
        except SimulatorError:
            if compiled and compiler():
                raise
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sitecustomize.py").write_text(bootstrap("bridge; gpusim.bridge.replace_loader()"))
    return {"PYTHONPATH": str(folder)}


class LocalHost(Machine):
    """Its `python` is a script that enters the host's environment, and then starts the real interpreter."""

    def __init__(self, folder: Path, interpreter: str, loader: dict[str, str]) -> None:
        super().__init__(str(folder / "sim"))
        self.kernel_log = str(folder / "kmsg")
        self.name = folder.name
        self.folder = folder
        self.state_dir = folder / "state"
        self.run_dir = folder / "run"
        self.python = str(folder / "python")
        self.env = {
            **loader,
            "PYTHONDONTWRITEBYTECODE": "1",
            "GPUSIM_DIR": self.directory,
            "GPUFLEET_STATE_DIR": str(self.state_dir),
            "GPUFLEET_RUN_DIR": str(self.run_dir),
            "GPUFLEET_KMSG": str(folder / "kmsg"),
            "GPUFLEET_SYS_DIR": str(folder / "sys"),
            "PATH": f"{folder / 'bin'}:{os.environ.get('PATH', os.defpath)}",
        }
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.env.items())
        write_script(folder / "python", f'#!/bin/sh\n{exports}exec {shlex.quote(interpreter)} "$@"\n')
        for name, text in commands(self.python).items():
            write_script(folder / "bin" / name, text)

    def hide_services(self) -> None:
        """Keeps a repair of this host from stopping this machine's services, or reporting on its real GPUs."""
        write_script(self.folder / "bin/systemctl", "#!/bin/sh\necho inactive\nexit 3\n")
        write_script(self.folder / "bin/nvidia-bug-report.sh", _BUG_REPORT)

    @property
    def vars(self) -> dict[str, Any]:
        return {
            "ansible_connection": "local",
            "ansible_become": False,
            "ansible_python_interpreter": self.python,
            "ansible_remote_tmp": str(self.folder / "tmp"),
        }

    @property
    def has_cuda(self) -> bool:
        """Only the compiled simulator has a libcuda. The other keeps its hosts from loading any."""
        return "LD_LIBRARY_PATH" in self.env

    def make_sure(self) -> None:
        """Raises unless the host's Python gets the simulator. Otherwise it would get this machine's real driver."""
        probe = f"import ctypes; getattr(ctypes.CDLL({SONAME!r}), {MARKER!r})"
        if self.has_cuda:
            probe += f"; getattr(ctypes.CDLL({cuda.SONAME!r}), {cuda.MARKER!r})"
        done = subprocess.run([self.python, "-c", probe], capture_output=True, text=True, check=False)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise SimulatorError(f"{self.python} does not load the simulator, so nothing may run on it: {cause}")


def make_fleet(folder: Path, hosts: dict[str, list[str]], driver: str) -> dict[str, Any]:
    """Makes hosts below a folder, and an inventory.json that has them in the group gpu."""
    for name in hosts:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise SimulatorError(f"{name!r} is no host name. Allowed: letters, digits, dots and dashes.")
    states = {name: first_state(boards, driver, name, anyone_is_root=True) for name, boards in hosts.items()}
    if re.search(r"[\s:;]", str(folder)):
        raise SimulatorError(f"The folder {folder} has a space, colon or semicolon, which the loader's path cannot.")
    variables = {}
    for name, state in states.items():
        loader = prepare_loader(folder / f"driver-{state['driver']}", state["driver"])
        host = LocalHost(folder / "hosts" / name, sys.executable, loader)
        host.start_with(state)
        host.make_sure()
        host.hide_services()
        (host.folder / "kmsg").touch()
        uuids = [gpu["uuid"] for gpu in host.snapshot()]
        variables[name] = {**host.vars, "gpu_config_persist": False, "simulator_uuids": uuids}
        variables[name]["simulator_cuda"] = host.has_cuda
        if "notes" in state:
            variables[name]["simulator_notes"] = state["notes"]
    inventory = {"gpu": {"hosts": variables}}
    (folder / "inventory.json").write_text(json.dumps(inventory, indent=2))
    return inventory
