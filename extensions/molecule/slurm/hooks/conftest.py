"""Reaches the guests of the running scenario."""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook

HERE = Path(__file__).parent
STACK = OLDEST if os.environ.get("GUEST_SUITE") == "bookworm" else NEWEST
SET_CLOCKS = "python3 /mnt/scenario/hooks/set_clocks.py"


class Cluster:
    def __init__(self, scratch):
        self.scratch = scratch

    def run(self, host, script, user="root", check=True):
        ssh = [os.environ["ANSIBLE_SSH_EXECUTABLE"], *shlex.split(os.environ["ANSIBLE_SSH_ARGS"]), host]
        command = shlex.join(["sudo", "--user", user, "sh", "-ec", f"cd /; {script}"])
        done = subprocess.run(
            [*ssh, command], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300, check=False
        )
        assert not (check and done.returncode), f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def wait(self, host, script, wanted=bool):
        deadline = time.monotonic() + 180
        while not wanted(seen := self.run(host, script, check=False)):
            assert time.monotonic() < deadline, f"{script} still gives {seen!r}"
            time.sleep(0.2)
        return seen

    def submit(self, node, options, then="true"):
        """Starts a batch job of alice's that tries to set the clocks. Returns its id."""
        wrap = shlex.quote(f"{SET_CLOCKS}; {then}")
        return self.run("controller", f"sbatch --parsable -w {node} -o /tmp/hooks-%j {options} --wrap {wrap}", "alice")

    def start(self, node, options):
        """Starts a batch job of alice's that prints its GPUs and the answer to its gpufreq, and then waits."""
        answer = "tr -d '\\n' </run/gpufleet/gpufreq/$SLURM_JOB_ID.json || echo null"
        wrap = shlex.quote(f'echo "{{\\"gpus\\": [$CUDA_VISIBLE_DEVICES], \\"answer\\": $({answer})}}"; sleep 1800')
        files = "-o /tmp/hooks-%j -e /dev/null"
        return self.run("controller", f"sbatch --parsable -w {node} {files} {options} --wrap {wrap}", "alice")

    def column(self, node, key):
        return [gpu[key] for gpu in json.loads(self.run(node, "gpusim show"))]

    def records(self, node, job):
        shown = json.loads(self.run(node, f"/usr/local/bin/gpufleet replay --job {job} --format json", "alice"))
        return shown["records"]

    def said(self, node, job):
        return json.loads(self.wait(node, f"head -n 1 /tmp/hooks-{job}", lambda text: text.endswith("}")))

    def ended(self, job):
        """Waits for the epilog as well, and returns the job's state."""
        ask = f"squeue -h -t all -j {job} -o %T"
        return self.wait("controller", ask, lambda state: state not in ("", "PENDING", "RUNNING", "COMPLETING"))

    def gpus(self, node):
        keys = ("application_clocks", "restrict_application_clocks", "persistence")
        return [{key: gpu[key] for key in keys} for gpu in json.loads(self.run(node, "gpusim show"))]

    def reason(self, node):
        return self.run("controller", f"sinfo -h -n {node} -o %E")

    def log(self, node, text):
        return self.wait(node, f"journalctl -t gpufleet -o cat | grep -F {shlex.quote(text)}")

    def mend(self, node):
        self.run(node, "gpusim fault clear")
        self.run("controller", f"scontrol update nodename={node} state=resume")

    def play(self, playbook, **variables):
        inventory = HERE.parent / "inventory.yml"
        return run_playbook(self.scratch, playbook, inventory=inventory, variables=variables, stack=STACK)


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)
