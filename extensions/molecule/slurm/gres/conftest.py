"""Drives the running scenario's cluster as its admin and its users would."""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook

HERE = Path(__file__).parent
STACK = OLDEST if os.environ.get("GUEST_SUITE") == "bookworm" else NEWEST
HOSTS = ("controller", "node1", "node2")


class Site:
    def __init__(self, scratch):
        self.scratch = scratch

    def sh(self, host, script, user="root"):
        ssh = shlex.split(f"{os.environ['ANSIBLE_SSH_EXECUTABLE']} {os.environ['ANSIBLE_SSH_ARGS']} {host}")
        done = subprocess.run(
            [*ssh, f"cd /; sudo -u {user} sh -e"],
            input=script,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def until(self, condition):
        self.sh("controller", f"timeout 200 sh -c {shlex.quote(f'until {condition}; do sleep 0.2; done')}")

    def play(self, playbook="role.yml", *args, ok=True, down=None, **variables):
        if down:
            (self.scratch / "down.ini").write_text(f"{down} ansible_port=1\n")
            args += ("--inventory", str(self.scratch / "down.ini"))
        path = HERE / playbook if str(playbook).endswith(".yml") else playbook
        inventory = HERE.parent / "inventory.yml"
        return run_playbook(self.scratch, path, *args, inventory=inventory, variables=variables, stack=STACK, ok=ok)

    def node(self, name):
        """Gres without its sockets, the state, and the reason of a drain without its author."""
        self.until(f"! scontrol show node {name} | grep 'State=.*\\(NOT_RESPONDING\\|[*]\\)'")
        shown = self.sh("controller", f"scontrol show node {name}")
        gres, state, reason = (
            re.search(rf"(?m)^ +{key}=(.*)|\Z", shown)[1] or "" for key in ("Gres", "State", "Reason")
        )
        return re.sub(r"\(S:.*?\)", "", gres), state.split()[0], reason.partition(" [")[0] if "DRAIN" in state else ""

    def file(self, host, name):
        return self.sh(host, f"test ! -e /etc/slurm/{name} || cat /etc/slurm/{name}")

    def files(self):
        return {host: (self.file(host, "slurm.conf"), self.file(host, "gres.conf")) for host in HOSTS}

    def gpus(self, node):
        return json.loads(self.sh(node, "gpusim show"))

    def visible(self, options):
        """What CUDA would see in a job."""
        return self.sh("controller", f"timeout 200 srun {options} printenv CUDA_VISIBLE_DEVICES", "alice").split(",")

    def start_job(self, options):
        job = self.sh("controller", f"sbatch --parsable -o /dev/null {options} --wrap 'sleep 3600'", "alice")
        self.until(f"squeue -h -j {job} -o '%T %r' | grep -x 'RUNNING None'")
        return job

    def runs(self, job):
        """Whether the job still runs, without having been requeued."""
        return self.sh("controller", f"squeue -h -t all -j {job} -O state,restartcnt").split() == ["RUNNING", "0"]

    def end_jobs(self):
        self.sh("controller", "scancel --user=alice")
        self.until('test -z "$(squeue -h)"')

    def restart(self, *hosts):
        for host in hosts:
            self.sh(host, f"systemctl restart {'slurmctld' if host == 'controller' else 'slurmd'}")
        self.until("test $(scontrol show node | grep -c 'SlurmdStartTime=2') = 2 && ! sinfo -h -o %t | grep '[*]'")
        time.sleep(1)  # Slurm tells one start of slurmd from the next by the second.


@pytest.fixture
def site(tmp_path):
    cluster = Site(tmp_path)
    yield cluster
    cluster.end_jobs()
