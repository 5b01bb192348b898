"""For a scenario's checks: its guests, and playbooks run on them. Molecule's environment says where they are."""

import json
import os
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.ansible import run_playbook


class Guest:
    def __init__(self, name):
        self.name = name

    def command(self, script):
        return [os.environ["ANSIBLE_SSH_EXECUTABLE"], self.name, f"sudo sh -ec {shlex.quote(script)}"]

    def run(self, script, status=0):
        """Runs a script as root, and gives its output."""
        done = subprocess.run(
            self.command(script), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, check=False
        )
        assert status in (None, done.returncode), f"{script} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def column(self, key):
        return [gpu[key] for gpu in json.loads(self.run("gpusim show"))]

    def boot_id(self):
        return self.run("cat /proc/sys/kernel/random/boot_id", status=None)

    def reboot(self):
        """Reboots without Ansible, and waits until the boot is over."""
        before = self.boot_id()
        self.run("systemctl reboot", status=None)
        wait_until(lambda: self.boot_id() not in ("", before))
        self.run("systemctl is-system-running --wait", status=None)


def reboot(*guests):
    with ThreadPoolExecutor() as pool:
        list(pool.map(Guest.reboot, guests))


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)


def play(scratch, playbook, *args, ok=True, **variables):
    inventory = Path(os.environ["MOLECULE_SCENARIO_DIRECTORY"], "inventory.yml")
    return run_playbook(scratch, playbook, *args, inventory=inventory, variables=variables, ok=ok)
