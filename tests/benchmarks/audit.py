"""The audit over 200 simulated hosts against 20, and its page with 1,000. `audit.py 2 20` takes other sizes."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit import outcome, report
from support.ansible import run_playbook
from support.audit import chromium, clones
from support.simulator import Fleet, inventory

BOUND = 1.1  # Of the ratio of the sizes: 11 for 200 against 20.
PAGE_HOSTS = 1000
POLICY = {"persistence_mode": True, "ecc": True, "power_limit": "80%"}
# A frame after the input, so that layout and paint count.
FILTER = """async text => {
    const start = performance.now(), box = document.getElementById("filter");
    box.value = text;
    box.dispatchEvent(new Event("input"));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_audit(scratch, hosts):
    """Wall and CPU seconds, and a row. The CPU time is that of the controller and all hosts."""
    fleet = inventory(*hosts, gpu_config_policy=POLICY)
    wall, cpu = time.monotonic(), cpu_seconds()
    run_playbook(scratch, "gpufleet.nvidia.audit", "--forks=20", inventory=fleet)
    wall, cpu = time.monotonic() - wall, cpu_seconds() - cpu
    found = json.loads((scratch / "gpufleet-report/report.json").read_text())
    assert found["totals"]["drift"] == len(hosts), found["totals"]
    print(f"audit of {len(hosts)} hosts with 8 GPUs: {wall:.1f} s, {cpu:.1f} s of CPU")
    return wall, cpu, found["hosts"][hosts[0].name]


def time_page(scratch, row):
    rows = clones(row, PAGE_HOSTS)
    start = time.monotonic()
    path = outcome.write(report.build(rows, {}), scratch)[-1]
    written = time.monotonic() - start
    with chromium() as browser:
        page = browser.new_page()
        start = time.monotonic()
        page.goto(path.as_uri())
        page.evaluate(FILTER, "")
        loaded = time.monotonic() - start
        narrow, widen = page.evaluate(FILTER, "gpu99"), page.evaluate(FILTER, "")
    print(f"page of {PAGE_HOSTS} drifted hosts: {path.stat().st_size / 1e6:.1f} MB, written in {written:.1f} s")
    print(f"it opens in {loaded:.1f} s, filters in {narrow:.2f} s, and shows all hosts again in {widen:.2f} s")


def main(few=20, many=200):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        fleet = Fleet(scratch / "libraries")
        hosts = [fleet.host(scratch / f"node{number}", ["h100"] * 8) for number in range(many)]
        small, large = run_audit(scratch, hosts[:few]), run_audit(scratch, hosts)
        wall, cpu, bound = large[0] / small[0], large[1] / small[1], BOUND * many / few
        print(f"{many} hosts against {few}: {wall:.1f} times the time, {cpu:.1f} times the CPU (bound {bound:g})")
        time_page(scratch, large[2])
    # By CPU time, so that a busy machine does not decide the outcome.
    return int(cpu > bound)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
