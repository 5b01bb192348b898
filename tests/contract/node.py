"""A simulated host with its own /etc, /run, /var/lib and so on, so that stored files lie where they really do."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import require
from support.ansible import run_playbook

RELEASES = Path(__file__).parent / "releases"
STANDINS = ("scontrol", "squeue", "slurmd", "systemctl", "dockerd", "dpkg-query", "logger")
OVERLAID = ("etc", "opt", "usr/local", "var/lib", "var/log", "var/tmp")
BOOT_ID = "5c0f7a52-3b1e-4d6a-9f47-0e2a8c1d9b63"

# What the node writes goes to memory, and ends with the `cat` that holds the mount namespace.
_MOUNT = f"""
mount -t tmpfs tmpfs layers
for folder in {" ".join(OVERLAID)}; do
    mkdir -p layers/upper/$folder layers/work/$folder
    mount -n -t overlay overlay \\
        -o "lowerdir=/$folder,upperdir=$PWD/layers/upper/$folder,workdir=$PWD/layers/work/$folder" /$folder
done
mkdir -p layers/upper/run/systemd/system
mount -n --bind layers/upper/run /run
mkdir -p layers/dev/shm
touch layers/dev/nvidia0 layers/dev/nvidia1
for name in null zero random urandom; do touch layers/dev/$name; mount -n --bind /dev/$name layers/dev/$name; done
ln -s /proc/self/fd layers/dev/fd
mount -n --rbind layers/dev /dev
echo {BOOT_ID} >layers/boot_id
mount -n --bind layers/boot_id /proc/sys/kernel/random/boot_id
echo ready
exec cat
"""


class Node:
    """`host` has the GPUs. The node is also its own Slurm controller, played by standin.py."""

    def __init__(self, host):
        require(os.geteuid() == 0, "root, for a mount namespace")
        self.host = host
        self.name = host.name
        (host.folder / "layers").mkdir()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = host.start("unshare", "--mount", "sh", "-ec", _MOUNT, cwd=host.folder, **pipes)
        assert holder.stdout.readline() == "ready\n"
        self._root = Path(f"/proc/{holder.pid}/root")
        self._enter = ["nsenter", f"--target={holder.pid}", "--mount"]
        # Without these two, gpufleet uses its real folders.
        self._enter += ["env", "--unset=GPUFLEET_STATE_DIR", "--unset=GPUFLEET_RUN_DIR"]

        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in host.env.items())
        self._python = host.folder / "node-python"
        _script(self._python, f'{exports}exec {shlex.join([*self._enter, sys.executable])} "$@"')
        standin = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("standin.py"))])
        for name in STANDINS:
            _script(self.path("/usr/local/sbin") / name, f'exec {standin} {name} "$@"')
            (host.folder / "bin" / name).symlink_to(f"/usr/local/sbin/{name}")
        self.write("/run/standin.json", json.dumps({"drained": False, "reason": "", "jobs": [], "orders": []}))

    def path(self, name):
        return self._root / str(name).lstrip("/")

    def read(self, name):
        return self.path(name).read_text()

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def written(self):
        """The files that the node has written, by their path on it."""
        upper = self.path(self.host.folder / "layers/upper")
        return {f"/{path.relative_to(upper)}": path for path in upper.rglob("*") if path.is_file()}

    def restore(self, folder):
        """Lays out a stored node's files, with today's gpufleet command in place of that release's."""
        for file in (path for path in folder.rglob("*") if path.is_file()):
            target = self.path(file.relative_to(folder))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
        _script(self.path("/usr/local/bin/gpufleet"), f'exec {shlex.join(self.host.gpufleet_command())} "$@"')
        return self

    @property
    def slurm(self):
        """What the stand-ins know: drained, reason, jobs, and the orders that they were given."""
        return json.loads(self.read("/run/standin.json"))

    def set_slurm(self, **state):
        self.write("/run/standin.json", json.dumps({**self.slurm, **state}))

    def start(self, *command, **options):
        return self.host.start(*self._enter, *command, **options)

    def run(self, *command):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        stdout, stderr = process.communicate(timeout=300)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def gpufleet(self, *args):
        return self.run(*self.host.gpufleet_command(*args))

    def json(self, *args):
        return json.loads(self.gpufleet(*args).stdout)

    def as_slurmd(self, *command, job=7):
        return self.run("env", f"SLURMD_NODENAME={self.name}", f"SLURM_JOB_ID={job}", *command)

    def playbook(self, playbook, ok=True, **variables):
        hosts = {self.name: {**self.host.vars, "ansible_python_interpreter": str(self._python)}}
        inventory = {"gpu": {"hosts": hosts, "vars": variables}, "slurm_controller": {"hosts": {self.name: None}}}
        return run_playbook(self.host.folder, playbook, inventory=inventory, ok=ok)

    def play(self, *tasks, ok=True, **variables):
        return self.playbook([{"hosts": "gpu", "gather_facts": False, "tasks": list(tasks)}], ok, **variables)


def _script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def module(name, **options):
    """A task that runs a module, and bears its name."""
    return {"name": name, f"gpufleet.nvidia.{name}": options}


def role(name, tasks_from="main", **variables):
    included = {"name": f"gpufleet.nvidia.{name}", "tasks_from": tasks_from}
    return {"ansible.builtin.include_role": included, "vars": variables}


def show(variable):
    """A task of the variable's name, whose result has its value as `msg`."""
    return {"name": variable, "ansible.builtin.debug": {"msg": "{{ " + variable + " }}"}}
