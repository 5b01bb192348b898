"""Runs the real ansible-playbook, and hands back each task's result."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from support import CACHE, ROOT, require


@dataclass(frozen=True)
class Stack:
    """A controller (ansible-core and pynvml) and the Python of its nodes."""

    controller: str
    node: str

    def program(self, name):
        path = CACHE / self.controller / "bin" / name
        require(path.exists(), f"{path} (make setup)")
        return str(path)

    @property
    def node_python(self):
        path = CACHE / self.node / "bin" / "python"
        require(path.exists(), f"{path} (make setup)")
        return str(path)


OLDEST = Stack("oldest", "node-3.8")
NEWEST = Stack("dev", "node-3.15")


@dataclass
class Run:
    returncode: int
    output: str
    events: list

    def result(self, task, host=None):
        """The result of the last task of that name."""
        found = [e["result"] for e in self.events if e.get("task") == task and host in (None, e.get("host"))]
        assert found, f"no task {task!r} ran on {host or 'any host'}:\n{self.output}"
        return found[-1]

    def tasks(self, status, host=None):
        """The names of the tasks that ended ok, changed, failed, skipped or unreachable."""
        return [e["task"] for e in self.events if e["status"] == status and host in (None, e.get("host"))]

    @property
    def stats(self):
        """What the run published with set_stats."""
        return self.events[-1]["result"]


def environment(scratch):
    return {
        **os.environ,
        "ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/playbooks/collections:{CACHE}/collections",
        "ANSIBLE_HOME": f"{scratch}/ansible",
        "ANSIBLE_REMOTE_TMP": f"{scratch}/remote",
        "ANSIBLE_PIPELINING": "true",
        "ANSIBLE_NOCOLOR": "true",
        "LC_ALL": "C.UTF-8",
    }


def run_playbook(scratch, playbook, *args, inventory=None, variables=None, stack=NEWEST, env=None, ok=True):
    """Runs a playbook, given by name or as a list of plays. `inventory` is a path or the mapping of a YAML one."""
    scratch = Path(scratch)

    def saved(name, content):
        if isinstance(content, (str, Path)):
            return str(content)
        (scratch / name).write_text(yaml.safe_dump(content, sort_keys=False))
        return str(scratch / name)

    command = [stack.program("ansible-playbook"), saved("playbook.yml", playbook), *args]
    if inventory:
        command += ["--inventory", saved("inventory.yml", inventory)]
    if variables:
        command += ["--extra-vars", "@" + saved("variables.yml", variables)]
    log = scratch / "events.jsonl"
    log.write_text("")
    recording = {
        "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).parent / "callback"),
        "ANSIBLE_CALLBACKS_ENABLED": "events",
        "TEST_EVENTS": str(log),
    }
    done = subprocess.run(
        command,
        env={**environment(scratch), **recording, **(env or {})},
        cwd=scratch,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
        check=False,
    )
    assert ok is None or (done.returncode == 0) == ok, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return Run(done.returncode, done.stdout, [json.loads(line) for line in log.read_text().splitlines()])
