"""How soon after the module's start the healthy GPUs of a node are capped, with none and with three of 8 hung."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpusim.build import write_script
from support.ansible import NEWEST, run_playbook
from support.power import WRITE, limits, persistent
from support.simulator import Fleet, inventory

BOUND_SECONDS = 5
TIME_LIMIT = 8  # Of a call. It is above the bound, so a module that waits for a hung GPU cannot pass.
HANGS = {0: "nvmlDevice", 3: WRITE, 7: "nvmlDevice"}
PLAYS = [
    {
        "hosts": "gpu",
        "gather_facts": False,
        "tasks": [{"name": "cap", "gpufleet.nvidia.power_cap": {"limit": 500, "timeout": TIME_LIMIT}}],
    }
]


def seconds_to_cap(scratch, hangs):
    host = persistent(Fleet(scratch / "libraries").host(scratch / "node", ["h100"] * 8, python=NEWEST.node_python))
    for gpu, call in hangs.items():
        host.fault("hang", gpu=gpu, call=call)
    started = scratch / "started"
    write_script(scratch / "python", f'#!/bin/sh\ntouch "{started}"\nexec "{host.python}" "$@"\n')
    fleet = inventory(host)
    fleet["gpu"]["hosts"][host.name]["ansible_python_interpreter"] = str(scratch / "python")
    healthy = 8 - len(hangs)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_playbook, scratch, PLAYS, inventory=fleet)
        while not run.done() and limits(host).count(500) < healthy:
            time.sleep(0.05)
        capped = time.time()
    assert run.result().result("cap")["watts_shed"] == 200 * healthy
    return capped - started.stat().st_mtime


def main():
    times = []
    for hangs in ({}, HANGS):
        with tempfile.TemporaryDirectory() as folder:
            times.append(seconds_to_cap(Path(folder), hangs))
    sound, sick = times
    print(f"8 healthy GPUs are capped {sound:.1f} s after the module's start")
    print(f"5 of 8, with 3 hung: {sick:.1f} s, {sick / sound:.1f} times that (bound {BOUND_SECONDS} s)")
    return int(sick > BOUND_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
