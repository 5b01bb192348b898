"""A day of 8 busy GPUs: its size on disk, and replay's time and memory against only decompressing and parsing it."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from support.history import NOON, sample, write_history
from support.simulator import CLI

BEGIN, INTERVAL, GPUS = NOON - 43200, 10, 8
MOST_GROWTH = 1.25
PARSE = "import gzip, json, sys\nfor line in gzip.open(sys.argv[1]): json.loads(line)"
# A child's ru_maxrss starts at its parent's, so the child reports the peak of its own address space.
PEAK = """import atexit, sys
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""


def busy(at, index, pick):
    percents = {key: pick(0, 100) for key in ("gpu_util_percent", "memory_util_percent")}
    noisy = {key: pick(600, 4000) / 10 for key in ("power_w", "power_peak_w", "pcie_rx_mb_s", "pcie_tx_mb_s")}
    steady = {"power_limit_w": 400.0, "sm_clock_mhz": 1410, "memory_clock_mhz": 1593, "memory_used_mib": 61440}
    return sample(at, index, temperature_c=pick(55, 80), **percents, **noisy, **steady)


def day(folder, rounds):
    pick = random.Random(1).randint
    batches = ([busy(BEGIN + n * INTERVAL, index, pick) for index in range(GPUS)] for n in range(rounds))
    (path,) = write_history(folder, batches, GPUS).iterdir()
    return path


def cost(code, *args):
    """CPU seconds, and peak memory in MiB."""
    before = sum(os.times()[2:4])
    command = [sys.executable, "-c", PEAK + code, *map(str, args)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return sum(os.times()[2:4]) - before, int(done.stderr) / 1024


def replay(path, form):
    window = ("--begin", BEGIN, "--end", BEGIN + 86399)
    return cost(f"import {CLI} as cli; cli.run()", "replay", "--directory", path.parent, *window, "--format", form)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        rounds = 86400 // INTERVAL
        whole, tenth = day(Path(scratch, "whole"), rounds), day(Path(scratch, "tenth"), rounds // 10)
        floor = cost(PARSE, whole)[0]
        print(
            f"a day of {GPUS} GPUs every {INTERVAL} s: {whole.stat().st_size / 2**20:.1f} MiB, parsed in {floor:.2f} s"
        )
        growths = []
        for form in ("table", "csv", "json", "html"):
            seconds, memory = replay(whole, form)
            growths.append(memory / replay(tenth, form)[1])
            print(
                f"replay as {form}: {seconds / floor:.1f} times that, in {memory:.0f} MiB, "
                f"which is {growths[-1]:.2f} of the memory for a tenth of the file (bound {MOST_GROWTH})"
            )
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
