"""However a set of guests ends, nothing of it stays on the controller."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import CACHE, ROOT, require

TOOL = [sys.executable, ROOT / "tests/hosts/guests.py"]


class Guests:
    def __init__(self, directory, owner):
        self.directory = directory
        self.owner = owner
        environment = {**os.environ, "GUESTS_OWNER": str(owner.pid)}
        subprocess.run([*TOOL, "up", directory, json.dumps({"n1": {"suite": "trixie"}})], env=environment, check=True)
        self.keeper = int((directory / "keeper").read_text())
        self.hub = int(Path(f"/proc/{self.keeper}/task/{self.keeper}/children").read_text())
        name = (directory / "cgroup").read_text()
        (self.cgroup,) = (p for p in (Path("/sys/fs/cgroup", at, name) for at in ("", "unified")) if p.exists())

    def ssh(self, command):
        return subprocess.check_output([self.directory / "ssh", "n1", command], text=True).strip()

    def down(self):
        subprocess.run([*TOOL, "down", self.directory], check=True)

    def hub_runs(self):
        """The kernel ends every other process of a namespace before its process 1."""
        return Path(f"/proc/{self.hub}/ns/pid").exists()


@pytest.fixture
def start(tmp_path):
    require(sys.platform == "linux" and os.geteuid() == 0, "root on Linux")
    require((CACHE / "hosts/images/trixie").is_dir(), "the guest images (make images)")
    started = []
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:

        def start_one():
            started.append(Guests(tmp_path / str(len(started)), owner))
            return started[-1]

        yield start_one
        for guests in started:
            guests.down()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def kill_keeper(guests):
    os.kill(guests.keeper, signal.SIGKILL)
    eventually(lambda: not guests.hub_runs() and "populated 0" in (guests.cgroup / "cgroup.events").read_text())
    guests.down()


ENDINGS = {
    "down": Guests.down,
    "owner killed": lambda guests: guests.owner.kill(),
    "directory removed": lambda guests: shutil.rmtree(guests.directory),
    "keeper killed": kill_keeper,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_is_left(start, ending):
    guests = start()
    assert guests.hub_runs()
    assert "/run/guests" not in Path("/proc/self/mounts").read_text()
    ENDINGS[ending](guests)
    eventually(lambda: not guests.hub_runs() and not guests.cgroup.exists())


def test_two_sets_with_one_host_name_stay_apart(start):
    first, second = start(), start()
    first.ssh("sudo touch /etc/first")
    assert first.ssh("find /etc -maxdepth 1 -name first") == "/etc/first"
    first.down()
    assert second.ssh("find /etc -maxdepth 1 -name first") == ""
