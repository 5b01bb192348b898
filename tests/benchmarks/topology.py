"""Picking among 16 GPUs: the slowest count, against 0.1 s and against scoring every subset afresh."""

import itertools
import sys
import time

from ansible_collections.gpufleet.nvidia.plugins.filter.pick_gpus import pick_gpus
from ansible_collections.gpufleet.nvidia.plugins.filter.topology import topology
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.links import score
from support.topology import matrix_text, pcie

BOUND_SECONDS = 0.1


def seconds(job, *args):
    """CPU time, the least of three, so that a busy machine does not decide the outcome."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job(*args)
        times.append(time.process_time() - start)
    return min(times)


def mesh(a, b):
    return f"NV{1 + (a + b) % 2}" if b - a in (1, 3, 8) else pcie(a, b)


def every_subset(parsed, count):
    scores = [[score(cell) for cell in row] for row in parsed["links"]]
    subsets = itertools.combinations(range(len(scores)), count)
    return max(subsets, key=lambda subset: sum(scores[a][b] for a, b in itertools.combinations(subset, 2)))


def main():
    hosts = [topology(matrix_text(16, link)) for link in (pcie, mesh, lambda a, b: "NV6")]
    cases = list(itertools.product(hosts, range(1, 17), ("link", "fragment")))
    slowest = max(seconds(pick_gpus, *case) for case in cases)
    plain = seconds(every_subset, hosts[1], 8)
    large = seconds(pick_gpus, topology(matrix_text(128, mesh)), 64)
    print(f"pick among 16 GPUs, slowest of {len(cases)} cases: {slowest * 1000:.1f} ms (bound {BOUND_SECONDS} s)")
    print(f"that is {slowest / plain:.2f} of the time to score every subset of 8 ({plain * 1000:.1f} ms)")
    print(f"pick 64 among 128 GPUs, bounded search: {large * 1000:.0f} ms")
    return int(slowest >= BOUND_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
