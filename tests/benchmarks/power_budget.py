"""Sharing budgets among 1,250 and 10,000 hosts with 8 GPUs. Each host is in a rack, a row and the hall."""

import random
import sys
import time

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._power.plan import plan_budgets
from support.growth import check_linear

BOUND = 2
SMALL, LARGE = 1250, 10_000
# The hosts in a group of each kind, and the range of its watts for each GPU. Groups of every kind fill up.
KINDS = {"rack": (10, (300, 600)), "row": (250, (380, 480)), "hall": (LARGE, (400, 400))}


def seconds_per_host(count):
    """CPU time, the least of two, so that a busy machine does not decide the outcome."""
    rng = random.Random(0)
    readings, groups, budgets = {}, {}, {}
    for number in range(count):
        gpus = [
            {
                "uuid": f"{number}/{index}",
                "minimum": 200_000,
                "request": rng.randint(400, 700) * 1000,
                "maximum": 700_000,
            }
            for index in range(8)
        ]
        readings[f"gpu{number}"] = {"groups": {}, "gpus": gpus, "unknown": []}
    for kind, (size, watts) in KINDS.items():
        for start in range(0, count, size):
            hosts = groups[f"{kind}{start}"] = [f"gpu{number}" for number in range(start, min(start + size, count))]
            budgets[f"{kind}{start}"] = len(hosts) * 8 * rng.randint(*watts) * 1000
    times = []
    for _ in range(2):
        began = time.process_time()
        plan = plan_budgets(budgets, groups, readings)
        times.append(time.process_time() - began)
    for name, hosts in groups.items():
        assert sum(sum(plan["hosts"][host]["shares"].values()) for host in hosts) <= budgets[name]
    return min(times) / count


if __name__ == "__main__":
    sys.exit(check_linear(seconds_per_host, SMALL, LARGE, BOUND))
