"""Starts and stops a set of systemd-nspawn guests: `guests.py up DIRECTORY SPEC` and `guests.py down DIRECTORY`.

SPEC is JSON: {"node1": {"suite": "trixie", "mounts": {"/in/guest": "/on/controller"}}}.
`DIRECTORY/ssh node1` then logs in. A set's processes, mounts and networks all live in namespaces of one process, the
hub, and end with it. The keeper, its parent, ends the hub when told to, when DIRECTORY is removed, or when the process
in $GUESTS_OWNER is gone, and then removes the cgroups.
"""

import argparse
import contextlib
import fcntl
import json
import os
import select
import shlex
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import cgroups
import hub

START_SECONDS = 180

SSH_CONFIG = """\
User admin
IdentityFile "{directory}/key"
IdentitiesOnly yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
KexAlgorithms curve25519-sha256
ControlMaster auto
ControlPersist 10m
ControlPath /run/ssh-%C
"""


def is_up(directory):
    """The keeper holds a lock for as long as it lives, so a reused process id cannot mislead."""
    try:
        with (directory / "keeper").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def write_access(directory, guests):
    for name in ("key", "key.pub"):
        (directory / name).unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / "key"], check=True)
    hosts = "".join(f"Host {name}\n  HostName {address}\n" for name, address in hub.addresses(guests).items())
    (directory / "ssh_config").write_text(SSH_CONFIG.format(directory=directory) + hosts)


def write_ssh(directory, hub_pid):
    """ssh runs in the hub's namespaces: there it reaches the guests, and its control masters end with them."""
    config = shlex.quote(str(directory / "ssh_config"))
    staged = directory / "ssh.new"
    staged.write_text(f'#!/bin/sh\nexec nsenter --target {hub_pid} --net --mount --pid ssh -F {config} "$@"\n')
    staged.chmod(0o755)
    staged.rename(directory / "ssh")


def keep(directory, guests):
    lock = (directory / "keeper").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    print(os.getpid(), file=lock, flush=True)
    watched = [os.pidfd_open(int(os.environ["GUESTS_OWNER"]))] if os.environ.get("GUESTS_OWNER") else []
    cgroup = cgroups.new_name()
    (directory / "cgroup").write_text(str(cgroup))
    os.unshare(os.CLONE_NEWPID)
    hub_pid = os.fork()
    if not hub_pid:
        hub.run(directory, guests, cgroup)
    stop = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.append(True))
    try:
        watched.append(os.pidfd_open(hub_pid))
        write_ssh(directory, hub_pid)
        while not stop and os.fstat(lock.fileno()).st_nlink and not select.select(watched, [], [], 0.5)[0]:
            pass
    finally:
        (directory / "ssh").unlink(missing_ok=True)
        os.kill(hub_pid, signal.SIGKILL)
        os.waitpid(hub_pid, 0)
        cgroups.remove(cgroup)


def start_keeper(directory, guests):
    pid = os.fork()
    if pid:
        return pid
    try:
        os.setsid()
        os.chdir("/")
        os.umask(0o022)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        log = os.open(directory / "hub.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.closerange(3, 1024)
        keep(directory, guests)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def answers(directory, name):
    command = [directory / "ssh", "-o", "ConnectTimeout=5", name, "true"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.run(command, check=False, **quiet).returncode == 0


def up(directory, guests):
    if is_up(directory):
        return
    for guest in guests.values():
        if not (hub.IMAGES / guest["suite"]).is_dir():
            sys.exit(f"There is no image for the suite {guest['suite']!r} in {hub.IMAGES}. Run: make images")
    down(directory)
    directory.mkdir(parents=True, exist_ok=True)
    write_access(directory, guests)
    keeper = start_keeper(directory, guests)
    deadline = time.monotonic() + START_SECONDS
    for name in guests:
        while not ((directory / "ready").exists() and answers(directory, name)):
            if os.waitpid(keeper, os.WNOHANG)[0] or time.monotonic() > deadline:
                down(directory)
                logs = "".join(path.read_text(errors="replace")[-3000:] for path in sorted(directory.glob("*.log")))
                sys.exit(f"The guest {name} did not start.\n{logs}")
            time.sleep(0.3)
    print("started")


def down(directory):
    if is_up(directory):
        with contextlib.suppress(ProcessLookupError):
            os.kill(int((directory / "keeper").read_text()), signal.SIGTERM)
        with (directory / "keeper").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH)
        print("stopped")
    with contextlib.suppress(FileNotFoundError):
        cgroups.remove(Path((directory / "cgroup").read_text()))  # A keeper that was killed has left them.
    for name in ("cgroup", "ready", "ssh"):
        (directory / name).unlink(missing_ok=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("directory", type=lambda text: Path(text).resolve())
    parser.add_argument("spec", type=json.loads, nargs="?", default={})
    args = parser.parse_args()
    if args.action == "up":
        up(args.directory, args.spec)
    else:
        down(args.directory)


if __name__ == "__main__":
    main()
