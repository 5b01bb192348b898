"""A converged gpu_config on 20 hosts with 8 GPUs, against ping and against a task for each setting.

gpu_diagnostics is bound in check mode, which is all of its work but the tests.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpusim.build import write_script
from support import ROOT
from support.ansible import NEWEST, run_playbook
from support.simulator import Fleet, inventory

BOUND, BOUND_MB = 1.6, 80
ROUNDS = 7
POLICY = {
    "persistence_mode": True,
    "ecc": True,
    "power_limit": 300,
    "application_clocks": "1593,1410",
    "compute_mode": "exclusive_process",
}
TASKS = {
    "ping": [{"ansible.builtin.ping": None}],
    "gpu_config": [{"gpufleet.nvidia.gpu_config": POLICY}],
    "gpu_diagnostics": [{"gpufleet.nvidia.gpu_diagnostics": {"level": "long"}, "check_mode": True}],
    "five commands": [{"ansible.builtin.command": "true"} for _ in POLICY],
}
# Runs the interpreter as a child, and notes the largest process below it.
MEASURED = """#!{python}
import resource, subprocess, sys
status = subprocess.call([{real!r}, *sys.argv[1:]])
open({log!r}, "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def play(scratch, name, fleet):
    wall, cpu = time.monotonic(), cpu_seconds()
    plays = [{"hosts": "gpu", "gather_facts": False, "tasks": TASKS[name]}]
    run = run_playbook(scratch, plays, "--forks=20", inventory=fleet)
    return time.monotonic() - wall, cpu_seconds() - cpu, run


def peak_mb(scratch, host):
    log = scratch / "peak"
    write_script(scratch / "measured", MEASURED.format(python=sys.executable, real=host.python, log=str(log)))
    fleet = inventory(host)
    fleet["gpu"]["hosts"][host.name]["ansible_python_interpreter"] = str(scratch / "measured")
    play(scratch, "gpu_config", fleet)
    return int(log.read_text()) * 1024 / 1e6


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Or each call would compile the simulator, which is no cost of the module.
        subprocess.run([NEWEST.node_python, "-m", "compileall", "-q", ROOT / "roles/simulator/files"], check=True)
        maker = Fleet(scratch / "libraries")
        hosts = [maker.host(scratch / f"node{n}", ["a100"] * 8, python=NEWEST.node_python) for n in range(20)]
        fleet = inventory(*hosts)
        assert len(play(scratch, "gpu_config", fleet)[2].tasks("changed")) == len(hosts)
        rounds = [{name: play(scratch, name, fleet) for name in TASKS} for _ in range(ROUNDS)]
        assert not any(one["gpu_config"][2].tasks("changed") for one in rounds)
        ratios = {}
        for name in TASKS:
            seconds = statistics.median(one[name][0] for one in rounds)
            wall, cpu = (statistics.median(one[name][kind] / one["ping"][kind] for one in rounds) for kind in (0, 1))
            print(f"{name}: {seconds:.1f} s, {wall:.2f} times ping; in CPU time {cpu:.2f} times")
            ratios[name] = cpu
        megabytes = peak_mb(scratch, hosts[0])
    print(f"bound: {BOUND} times ping. The module's largest process: {megabytes:.0f} MB (bound {BOUND_MB})")
    # By CPU time, so that a busy machine does not decide the outcome.
    return int(max(ratios["gpu_config"], ratios["gpu_diagnostics"]) > BOUND or megabytes >= BOUND_MB)


if __name__ == "__main__":
    sys.exit(main())
