"""What the record of a job adds to the hooks that check the health, on 8 GPUs. The simulator's time counts as ours."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from health import cost

from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import job_records
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.times import ALWAYS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import options
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.zipapp import build
from support.simulator import Fleet

BOUND = 1.25
ROUNDS = 11
GPUS = 8
HOOKS = ("prolog", "epilog")


def node(folder):
    host = Fleet(folder / "libraries").host(folder / "node", ["h100"] * GPUS, driver="580")
    (host.folder / "kmsg").write_text("".join(f"6,{line},1,-;pci 0000:00:01.0: ok\n" for line in range(3000)))
    (folder / "slurm.conf").write_text("".join(f"NodeName=n{number} Gres=gpu:{GPUS}\n" for number in range(1000)))
    (folder / "gres.conf").write_text("".join(f"Name=gpu File=/dev/nvidia{minor}\n" for minor in host.column("minor")))
    host.env.update(SLURM_CONF=str(folder / "slurm.conf"), SLURMD_NODENAME="n1")
    host.state_dir.mkdir(exist_ok=True)
    (host.state_dir / "policy.json").write_text('{"version": 1, "policy": {"persistence_mode": true}}')
    return host


def run_job(host, tool, *features):
    """The CPU seconds of the prolog and of the epilog."""
    settings = {"version": 1, "features": {name: options.parse(name, {}) for name in features}}
    (host.state_dir / "slurm_hooks.json").write_text(json.dumps(settings))
    return [cost(host, tool, "slurm-hook", hook)[0] for hook in HOOKS]


def prolog_ratio(host, tool, gpus):
    pairs = []
    for number in range(ROUNDS):
        host.env.update(SLURM_JOB_ID=str(gpus * 100 + number), SLURM_JOB_GPUS=",".join(map(str, range(gpus))))
        pairs.append((run_job(host, tool, "health"), run_job(host, tool, "health", "job_stats")))
    ratios = [statistics.median(both[at] / alone[at] for alone, both in pairs) for at in range(len(HOOKS))]
    for at, hook in enumerate(HOOKS):
        alone, both = (statistics.median(pair[side][at] for pair in pairs) * 1000 for side in (0, 1))
        print(
            f"jobs, {hook}, {gpus} of {GPUS} GPUs: {ratios[at]:.2f} times the CPU ({both:.0f} against {alone:.0f} ms)"
        )
    return ratios[0]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        host, tool = node(Path(scratch)), Path(scratch, "gpufleet")
        tool.write_bytes(build())
        cost(host, tool, "apply")
        ratios = [prolog_ratio(host, tool, gpus) for gpus in (1, GPUS)]
        records = job_records.load(host.state_dir / "jobs", ALWAYS, [])
        assert sum(record["joules"] is not None for record in records) == ROUNDS * (1 + GPUS)
    print(f"bound: {BOUND} times the CPU of the prolog that only checks the health")
    return int(max(ratios) > BOUND)


if __name__ == "__main__":
    sys.exit(main())
