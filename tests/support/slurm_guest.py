"""For a scenario's checks: what Slurm's controller, the guest of that name, says of nodes and jobs."""

import re

from support.guests import Guest, wait_until

CONTROLLER = Guest("controller")


def shown(node, key):
    found = re.search(rf"(?m)^ +{key}=(.*?)(?: \[.*| Threads.*)?$", CONTROLLER.run(f"scontrol show node {node}"))
    return found[1] if found else "none"


def state(node):
    """Slurm doubts a node for a moment after each resume."""
    return set(shown(node, "State").split("+")) - {"NOT_RESPONDING"}


def start_job(node, minutes=60, gres="gpu:1"):
    """Waits for the job's own word. Slurm calls it RUNNING during the prolog too, where a fault would requeue it."""
    options = f"--parsable -o /dev/null -w {node} --gres={gres} -t {minutes}"
    script = "scontrol update jobid=$SLURM_JOB_ID name=started; sleep 3000"
    job = CONTROLLER.run(f"cd /; sbatch {options} --wrap '{script}'")
    wait_until(lambda: runs(job) and CONTROLLER.run(f"squeue -h -j {job} -o %j") == "started")
    return job


def runs(job):
    return CONTROLLER.run(f"squeue -h -t all -j {job} -O state,restartcnt").split() == ["RUNNING", "0"]
