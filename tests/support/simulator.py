"""Simulated hosts for tests and benchmarks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from gpusim.boards import DEFAULT_DRIVER
from gpusim.local import LocalHost, prepare_loader
from gpusim.machine import first_state
from support import ROOT

CLI = "ansible_collections.gpufleet.nvidia.plugins.module_utils._cli.main"


class Host(LocalHost):
    """gpusim's Machine has the rest: snapshot, writes, fault, clear_faults, set and reload."""

    def __init__(self, folder, interpreter, loader, setenv):
        super().__init__(folder, interpreter, loader)
        self._setenv = setenv
        self._loader = loader
        self._processes = []

    def activate(self):
        """Makes this host the one that NVML and gpufleet see in the test's own process."""
        for name, value in self.env.items():
            if name not in self._loader:
                self._setenv(name, value)
        return self

    def reboot(self, power_cycle=False):
        super().reboot(power_cycle)
        shutil.rmtree(self.run_dir, ignore_errors=True)

    def column(self, key):
        """One key of the snapshot, for each GPU."""
        return [gpu[key] for gpu in self.snapshot()]

    def _environment(self):
        paths = [*filter(None, [self.env.get("PYTHONPATH")]), str(ROOT / "playbooks/collections")]
        return {**os.environ, **self.env, "PYTHONPATH": os.pathsep.join(paths)}

    def start(self, *command, **options):
        """Starts a process on this host. It is killed when the test ends."""
        self._processes.append(subprocess.Popen(command, env=self._environment(), text=True, **options))
        return self._processes[-1]

    def job(self, gpu, memory_mib=1024, instance=None):
        process = self.start("sleep", "600")
        self.add_job(process.pid, gpu, memory_mib, instance)
        return process

    def client(self):
        """Starts a process that holds every GPU through NVML, as a monitoring agent does."""
        code = (
            "import pynvml as n, time; n.nvmlInit(); "
            "[n.nvmlDeviceGetHandleByIndex(i) for i in range(n.nvmlDeviceGetCount())]; "
            "print(flush=True); time.sleep(600)"
        )
        process = self.start(sys.executable, "-c", code, stdout=subprocess.PIPE)
        assert process.stdout.readline()
        return process

    def gpufleet_command(self, *args):
        return [sys.executable, "-c", f"import {CLI} as cli; cli.run()", *map(str, args)]

    def gpufleet(self, *args, **options):
        """Runs the gpufleet command from the checkout."""
        command = self.gpufleet_command(*args)
        done = subprocess.run(
            command, env=self._environment(), capture_output=True, text=True, timeout=300, check=False, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()


class Fleet:
    """Makes hosts below a folder. Each kind of host is first proved to load the simulator and no real driver."""

    def __init__(self, libraries):
        self._libraries = Path(libraries)
        self._proved = set()

    def host(self, folder, boards, *, driver=DEFAULT_DRIVER, python=sys.executable, compiled=True, setenv=None):
        state = first_state(list(boards), str(driver), Path(folder).name, anyone_is_root=True)
        driver = state["driver"]  # A capture brings its own.
        loader = prepare_loader(self._libraries / f"{driver}-{compiled}", driver, compiled)
        host = Host(Path(folder), python, loader, setenv or os.environ.__setitem__)
        host.start_with(state)
        if (driver, python, compiled) not in self._proved:
            host.make_sure()
            self._proved.add((driver, python, compiled))
        return host


def load_into_this_process(folder):
    """From here on, libnvidia-ml.so.1 and libcuda.so.1 mean the simulator in this process and in its children."""
    import ctypes

    from gpusim import bridge, cuda
    from gpusim.boards import DRIVERS

    loader = prepare_loader(Path(folder), max(DRIVERS), compiled=True)
    if "LD_LIBRARY_PATH" in loader:
        ctypes.CDLL(os.path.join(folder, bridge.SONAME))
        ctypes.CDLL(os.path.join(folder, cuda.SONAME))
    else:
        bridge.replace_loader()
    assert hasattr(ctypes.CDLL(bridge.SONAME), bridge.MARKER), "a real driver was loaded, so no test may run"
    for name, value in loader.items():
        os.environ[name] = os.pathsep.join(filter(None, [value, os.environ.get(name)]))
    os.environ["GPUSIM_DIR"] = os.path.join(folder, "no-machine")


def inventory(*hosts, group="gpu", **variables):
    """A YAML inventory with the hosts in one group."""
    return {group: {"hosts": {host.name: host.vars for host in hosts}, "vars": variables}}
