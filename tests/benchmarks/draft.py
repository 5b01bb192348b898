"""Drafting for 125 and 1,000 hosts with 8 GPUs, of which every tenth differs, from their readings to the files."""

import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._draft import folder, text, votes
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._draft.groups import like_machines
from support.growth import check_linear

BOUND = 1.5
SMALL, LARGE = 125, 1000
SETTINGS = {"persistence_mode": True, "ecc": True, "mig": False, "compute_mode": "default", "accounting": False}


def host(number):
    settings = {**SETTINGS, "power_limit": 700 if number % 10 else 300 + number % 400}
    gpus = [{"index": index, "name": "NVIDIA H100", "error": None, "settings": settings} for index in range(8)]
    return {"driver_version": "580.65.06", "gpus": gpus}


def seconds_per_host(count):
    """CPU time, the least of three, so that a busy machine does not decide the outcome."""
    hosts, times = {f"gpu{number}": host(number) for number in range(count)}, []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as scratch:
            began = time.process_time()
            files = text.files([votes.draft(group) for group in like_machines(hosts)])
            folder.save(files, Path(scratch, "draft"), check=False)
            times.append(time.process_time() - began)
    assert len(files) == 2 + len(range(0, count, 10))
    return min(times) / count


if __name__ == "__main__":
    sys.exit(check_linear(seconds_per_host, SMALL, LARGE, BOUND))
