"""Editing slurm.conf and a shared gres.conf: the time for each node, from 1,250 to 10,000 nodes."""

import sys
import time

from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import gres_conf, nodes
from support.slurm import config

SIZES = (1250, 2500, 5000, 10000)
BOUND = 2  # On the growth of the time for each node. Quadratic work would give 8.


def one_range(count):
    """The worst case of a split: no two neighbours are alike."""
    return f"NodeName=n[1-{count}] NodeAddr=a[1-{count}] CPUs=64\n"


def line_for_each(count):
    return "".join(f"NodeName=n{number} CPUs=64 Gres=nic:1  # rack {number // 40}\n" for number in range(1, count + 1))


def edit(text, count):
    slurm_conf = config(text)
    lines = config(f"NodeName=n[1-{count}] Name=gpu File=/dev/nvidia0\n", "gres.conf")
    kinds = [(f"gpu:k{kind}:8", [f"Name=gpu Type=k{kind} File=/dev/nvidia{n}" for n in range(8)]) for kind in range(3)]
    given = [gres_conf.Plan(f"n{n}", *kinds[n % 3], 8, True)._asdict() for n in range(1, count + 1)]
    plans = gres_conf.grouped(given)
    assert len(gres_conf.apply(lines, plans, slurm_conf)) == count
    assert len(nodes.set_gres(slurm_conf, {plan.nodes: plan.gres for plan in plans})) == count
    assert slurm_conf.changed


def best(text, count):
    times = []
    while len(times) < 3:
        start = time.process_time()
        edit(text, count)
        times.append(time.process_time() - start)
    return min(times)


def main():
    worst = 0
    for shape in (one_range, line_for_each):
        times = [best(shape(count), count) for count in SIZES]
        growth = times[-1] / SIZES[-1] / (times[0] / SIZES[0])
        worst = max(worst, growth)
        print(f"slurm edit, {shape.__name__}: " + ", ".join(f"{n} nodes {t:.2f} s" for n, t in zip(SIZES, times)))
        print(f"  the time for each node grows {growth:.2f} times (1 is linear, bound {BOUND})")
    return int(worst > BOUND)


if __name__ == "__main__":
    sys.exit(main())
