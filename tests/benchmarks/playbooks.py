"""Five playbooks on 20 converged hosts against one ping, and the controller's share of `health` on 1,000 unfit hosts.

`playbooks.py 20 100` takes other sizes, and 0 leaves a part out. It needs root, for the hosts' mount namespaces.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from contract.node import Node
from gpusim.build import write_script
from support import ROOT
from support.ansible import NEWEST, environment
from support.simulator import Fleet

BOUND, BOUND_SECONDS_PER_HOST = 1.6, 0.05
ROUNDS = 7
VARIABLES = {
    "gpu_config_policy": {"persistence_mode": True, "ecc": True, "power_limit": "80%"},
    "gpufleet_expected_gpus": 8,
    "gpufleet_power_cap": "80%",
    "gpufleet_batch": "100%",
}
PING = [{"hosts": "gpu", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}]}]
PLAYBOOKS = ("configure", "health", "audit", "power_cap", "repair")
SYSTEMCTL = '#!/bin/sh\ncase "$1" in is-enabled) echo enabled;; is-active) echo active;; esac\n'


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def play(scratch, name, hosts):
    """The CPU seconds of the controller and all hosts, and the output. No callback of the tests adds to them."""
    (scratch / "hosts.json").write_text(json.dumps({"gpu": {"hosts": hosts, "vars": VARIABLES}}))
    (scratch / "ping.json").write_text(json.dumps(PING))
    playbook = "ping.json" if name == "ping" else f"gpufleet.nvidia.{name}"
    # An installed collection has its bytecode cached after the first run.
    env = {**environment(scratch), "PYTHONDONTWRITEBYTECODE": ""}
    command = [NEWEST.program("ansible-playbook"), "--inventory=hosts.json", "--forks=20", playbook]
    before = cpu_seconds()
    done = subprocess.run(
        command, env=env, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    return cpu_seconds() - before, done.stdout + done.stderr


def with_own_units(host):
    """The variables of a host that has its own /etc and /usr/local, for the boot units and the gpufleet command."""
    Node(host).write("/usr/local/sbin/systemctl", SYSTEMCTL)
    return {**host.vars, "ansible_python_interpreter": str(host.folder / "node-python")}


def against_ping(scratch, hosts):
    fleet = {host.name: with_own_units(host) for host in hosts}
    for name in ("configure", "power_cap"):
        play(scratch, name, fleet)
    rounds = [{name: play(scratch, name, fleet) for name in ("ping", *PLAYBOOKS)} for _ in range(ROUNDS)]
    ratios = {}
    for name in ("ping", *PLAYBOOKS):
        for _, output in (one[name] for one in rounds):
            assert output.count("changed=0    unreachable=0    failed=0") >= len(hosts), output
        ratios[name] = statistics.median(one[name][0] / one["ping"][0] for one in rounds)
        seconds = statistics.median(one[name][0] for one in rounds)
        print(f"{name} on {len(hosts)} hosts: {seconds:.1f} s of CPU, {ratios[name]:.2f} times ping")
    print(f"bound: {BOUND} times ping")
    return max(ratios.values()) <= BOUND


def on_the_controller(scratch, host, count):
    """Each host is a shell script that gives one unfit host's answer, so the CPU time is the controller's."""
    host.set(0, remap_failed=True)
    answer, recorder, player = scratch / "answer", scratch / "recorder", scratch / "player"
    write_script(recorder, f'#!/bin/sh\n{host.python} "$@" | tee {answer}\n')
    write_script(player, f"#!/bin/sh\ncat >/dev/null\nexec cat {answer}\n")
    fleet = {f"gpu{number:04}": {**host.vars, "ansible_python_interpreter": str(player)} for number in range(count)}
    seconds = {}
    for name in ("ping", "health"):
        play(scratch, name, {host.name: {**host.vars, "ansible_python_interpreter": str(recorder)}})
        seconds[name], output = play(scratch, name, fleet)
    assert f"Of {count:,} hosts, 0 pass, 0 warn and {count:,} fail." in output, output[-3000:]
    bound = BOUND_SECONDS_PER_HOST * count
    print(f"health on {count} unfit hosts: {seconds['health']:.1f} s of the controller's CPU (bound {bound:g})")
    print(f"ping on those hosts: {seconds['ping']:.1f} s")
    return seconds["health"] <= bound


def main(few=20, many=1000):
    # Or each call would compile the simulator, which is no cost of a playbook.
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "roles/simulator/files"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        fleet = Fleet(scratch / "libraries")
        unfit, *hosts = (fleet.host(scratch / f"node{number}", ["a100"] * 8) for number in range(few + 1))
        try:
            passed = [not few or against_ping(scratch, hosts), not many or on_the_controller(scratch, unfit, many)]
        finally:
            for host in hosts:
                host.close()
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
