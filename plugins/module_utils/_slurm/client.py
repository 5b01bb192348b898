"""Slurm's own commands: its version, a node's state, and having the daemons take up changed files."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import time
from typing import Mapping, NamedTuple, Sequence

from .._base import systemd
from .._base.errors import GpuFleetError
from .._base.polling import poll
from .._base.process import ProgramError, run_unchecked
from .conf import hostlist

COMMAND_SECONDS = 120
# From this release a reconfigure starts the daemons anew, so it takes up new gres.
RECONFIGURE_RESTARTS = (23, 11)

_USUAL_DIRECTORIES = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_BUSY = "RUNNING,SUSPENDED,COMPLETING,CONFIGURING,STOPPED,SIGNALING,STAGE_OUT,RESIZING"


class NodeState(NamedTuple):
    """A node as the controller sees it. `started` is when its slurmd began, and empty until that has registered."""

    state: str
    gres: str
    reason: str
    started: str

    def has(self, *flags: str) -> bool:
        return not set(flags).isdisjoint(re.findall(r"[A-Z_]+", self.state))

    @property
    def out_of_service(self) -> bool:
        return self.has("DRAIN", "DOWN", "FAIL")

    @property
    def responding(self) -> bool:
        return bool(self.started) and "*" not in self.state and not self.has("NOT_RESPONDING", "UNKNOWN")


def parse_nodes(output: str) -> dict[str, NodeState]:
    """Reads `scontrol show node`. Free text comes last in a record, so the first match of a field is the real one."""

    def field(pattern: str, record: str) -> str:
        match = re.search(pattern, record, re.MULTILINE)
        return match[1].strip() if match and match[1] not in ("(null)", "None", "Unknown") else ""

    return {
        record.split(None, 1)[0]: NodeState(
            state=field(r"^ +State=(\S+)", record),
            gres=field(r"^ +Gres=(\S+)", record),
            reason=re.sub(r" \[[^\[\]]*@[^\[\]]*\]$", "", field(r"^ +Reason=(.*)", record)),
            started=field(r"^ +BootTime=\S+ SlurmdStartTime=(\S+)", record),
        )
        for record in re.split(r"(?m)^NodeName=", output)[1:]
    }


def _seconds(duration: str) -> int | None:
    match = re.fullmatch(r"(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):([0-9]+)", duration)
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1))) if match else None


def let_a_second_pass() -> None:
    """Slurm tells one start of slurmd from the next by the second, so a restart must not share its second."""
    time.sleep(1)


def slurmd_runs() -> bool:
    return systemd.active_state("slurmd") in ("active", "reloading")


class Slurm:
    """The Slurm on this host. `prefix` is where it is installed, if its commands are not on the PATH.

    `seconds` is the time limit of each command.
    """

    def __init__(self, conf: str, prefix: str | None = None, seconds: float = COMMAND_SECONDS) -> None:
        self.conf = conf
        self._seconds = seconds
        own = [os.path.join(prefix, "bin"), os.path.join(prefix, "sbin")] if prefix else []
        self._path = os.pathsep.join(filter(None, [*own, os.environ.get("PATH"), *_USUAL_DIRECTORIES]))

    def attempt(self, *command: str, conf: str | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a command and leaves its exit status to the caller."""
        program = shutil.which(command[0], path=self._path)
        if not program:
            raise ProgramError(
                f"{command[0]} is not installed on this host, or not in {self._path}. "
                "If Slurm is installed elsewhere, set slurm_gres_prefix."
            )
        # A user's defaults for these commands would filter or reshape their output.
        env: dict[str, str | None] = {
            key: None for key in os.environ if re.match(r"SQUEUE_|SCONTROL_|SLURM_TIME_", key)
        }
        if os.path.exists(conf or self.conf):
            env["SLURM_CONF"] = conf or self.conf
        return run_unchecked([program, *command[1:]], seconds=self._seconds, env=env)

    def run(self, *command: str, conf: str | None = None) -> str:
        done = self.attempt(*command, conf=conf)
        if done.returncode:
            said = (done.stderr.strip() or done.stdout.strip())[-1000:]
            raise ProgramError(f"{' '.join(command)[:200]} failed with status {done.returncode}: {said}")
        return done.stdout

    def version(self) -> tuple[int, int]:
        output = self.run("scontrol", "--version")
        match = re.search(r"([0-9]+)\.([0-9]+)", output)
        if not match:
            raise GpuFleetError(f"scontrol --version printed no version: {output.strip()!r}")
        return int(match[1]), int(match[2])

    def nodes(self, names: Sequence[str]) -> dict[str, NodeState]:
        """The states of those of the nodes that the controller knows."""
        done = self.attempt("scontrol", "--all", "show", "node", *(names if len(names) == 1 else ()))
        if done.returncode and "not found" not in done.stdout + done.stderr:
            raise ProgramError(f"Cannot ask Slurm's controller: {(done.stderr or done.stdout).strip()[-500:]}")
        states = parse_nodes(done.stdout)
        return {name: states[name] for name in names if name in states}

    def node(self, name: str) -> NodeState:
        state = self.nodes([name]).get(name)
        if not state:
            raise GpuFleetError(f"Slurm's controller knows no node {name!r}. Set slurm_gres_node_name to its NodeName.")
        return state

    def jobs(self, name: str, ended: bool = False) -> list[str]:
        """The jobs on a node. Its state does not tell, because a node with suspended jobs is idle.

        `ended` adds those that the controller still remembers.
        """
        options = ("--noheader", "--all", f"--nodelist={name}", f"--states={'all' if ended else _BUSY}", "--format=%i")
        return self.run("squeue", *options).split()

    def time_left(self, name: str) -> dict[str, int | None]:
        """The seconds until each job on a node reaches its time limit, or None where it has none."""
        options = ("--noheader", "--all", f"--nodelist={name}", f"--states={_BUSY}", "--format=%i %L")
        rows = (line.partition(" ") for line in self.run("squeue", *options).splitlines())
        return {job: _seconds(left.strip()) for job, _, left in rows}

    def update(self, names: Sequence[str], **fields: str) -> None:
        if names:
            nodes = hostlist.host_range(names)
            self.run("scontrol", "update", f"NodeName={nodes}", *(f"{key}={value}" for key, value in fields.items()))

    def settings(self) -> Mapping[str, str]:
        """The running controller's configuration."""
        found = re.findall(r"(?m)^(\w+) *= *(.*)$", self.run("scontrol", "show", "config"))
        return {key: "" if value == "(null)" else value for key, value in found}

    def reload_controller(self, gres: bool = False, restart: bool = False, primary: bool = True) -> list[str]:
        """Has slurmctld, and through it every slurmd, read the files again. Returns what it did."""
        done = []
        let_a_second_pass()
        if restart or (gres and self.version() < RECONFIGURE_RESTARTS):
            systemd.restart("slurmctld")
            done.append("restart")
        if primary:
            self._await_controller()
            self.run("scontrol", "reconfigure")
            self._await_controller()
            done.append("reconfigure")
        return done

    def reload_node(self, gres: bool = False, restart: bool = False) -> list[str]:
        """Restarts slurmd where the controller's reconfigure is not enough. Jobs outlive that."""
        if restart or (gres and (self.version() < RECONFIGURE_RESTARTS or not slurmd_runs())):
            let_a_second_pass()
            systemd.restart("slurmd")
            return ["restart"]
        return []

    def _await_controller(self) -> None:
        done = poll(lambda: self.attempt("scontrol", "show", "config"), lambda done: not done.returncode, 60)
        if done.returncode:
            raise GpuFleetError(f"slurmctld does not answer: {done.stderr.strip()[-500:]}. See its log.")
