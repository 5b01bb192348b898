"""The genv scenario's machine, as root and its users reach it."""

import os
import re
import shlex
import subprocess
import time

from support.ansible import NEWEST, OLDEST

SSH = os.environ["ANSIBLE_SSH_EXECUTABLE"]
# Each end of the supported ansible-core gets a suite.
STACK = OLDEST if os.environ.get("GUEST_SUITE") == "bookworm" else NEWEST
SERVICES = {"genv_enforce": True, "genv_enforce_interval": 2, "genv_monitor": True, "genv_monitor_interval": 5}
NOTE = """a "b" 'c' $HOME 100%"""


def ssh(user, command, *options, ok=True):
    done = subprocess.run(
        [SSH, *options, "-l", user, "node1", command],
        input="",
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert ok is None or (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def root(command):
    return ssh("admin", f"sudo sh -c {shlex.quote(command)}").stdout.strip()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, root("journalctl --lines 40 --unit 'gpufleet-genv-*'")
        time.sleep(0.5)


class Shell:
    """A login shell that stays open."""

    def __init__(self, user, *options):
        command = [SSH, *options, "-l", user, "node1", "exec bash --login 2>&1"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, command, ok=True):
        print(f'{{ {command}\n}} </dev/null; echo "<end $?>"', file=self.process.stdin, flush=True)
        output = ""
        while not (end := re.search(r"<end (\d+)>", output)):
            line = self.process.stdout.readline()
            assert line, f"the shell has ended: {output}"
            output += line
        assert (end[1] == "0") == ok, output
        return output[: end.start()].strip()

    def job(self, mib=100, gpu="${CUDA_VISIBLE_DEVICES%%,*}", command="sleep 900", name="sleep"):
        pid = self(f'gpusim job --gpu "{gpu}" --memory {mib} -- {command} >&- 2>&- & echo $!')
        eventually(lambda: root(f"cat /proc/{pid}/comm") == name)
        return pid

    def close(self):
        self.process.kill()
        self.process.communicate()

    def docker(self, command):
        return self(f"{command} && cat ~/docker-arguments").split()


def lives(pid):
    return root(f"ps -o state= -p {pid} || true") not in ("", "Z")


def table(text):
    """Memory in use by GPU, and the process ids, from nvidia-smi's default view."""
    used = re.findall(r"^\| +(\d+) +(?:Tesla|NVIDIA) .*\n.*?(\d+)MiB /", text, re.MULTILINE)
    return {int(index): int(mib) for index, mib in used}, re.findall(r"N/A +N/A +(\d+) +C", text)


def unit(name, key):
    return root(f"systemctl show --value --property {key} gpufleet-genv-{name}")


def assert_other_shells_work(tmpdir):
    for shell in ("dash -lc", "bash --posix -lc", "zsh -c 'emulate sh -c \". /etc/profile\"; eval $0'"):
        done = ssh("bob", f"{shell} 'echo ${{GENV_TMPDIR-none}} $(command -v nvidia-smi)'")
        assert (done.stdout, done.stderr) == (f"{tmpdir} /usr/bin/nvidia-smi\n", "")


def metrics():
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/metrics').read().decode())"
    return ssh("admin", f"python3 -c {shlex.quote(fetch)}", ok=None).stdout
