"""`gpufleet health` on 8 GPUs, against a zipapp that only imports pynvml. The simulator's time counts as ours."""

import io
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.zipapp import build
from support.simulator import Fleet

BOUND = 2.0
ROUNDS = 15
POLICY = '{"version": 1, "policy": {"persistence_mode": true, "ecc": true, "power_limit": 500}}'


def bare(tool):
    """The tool's own pynvml and nothing else. Like any plain zipapp it compiles that twice, which the tool avoids."""
    archive = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(tool)) as source, zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("__main__.py", "import pynvml\n")
        for member in source.infolist():
            if member.filename.startswith("pynvml"):
                zipped.writestr(member, source.read(member))
    return archive.getvalue()


def cost(host, *command):
    """Seconds of CPU, the worker's included, and of wall time."""
    # An installed simulator has its bytecode cached, and a real library needs none.
    env = {**os.environ, **host.env, "PYTHONDONTWRITEBYTECODE": ""}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], env=env, stdout=subprocess.DEVNULL, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def ratio(what, host, baseline, tool):
    pairs = [(cost(host, baseline), cost(host, tool, "health", "--expected-gpus", 8)) for _ in range(ROUNDS)]
    cpu, wall = (statistics.median(ours[kind] / theirs[kind] for theirs, ours in pairs) for kind in (0, 1))
    theirs, ours = (statistics.median(pair[side][0] for pair in pairs) * 1000 for side in (0, 1))
    print(
        f"health, {what}: {cpu:.2f} times the CPU ({ours:.0f} against {theirs:.0f} ms), {wall:.2f} times the wall time"
    )
    return cpu


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tool, baseline = folder / "gpufleet", folder / "baseline"
        tool.write_bytes(build())
        baseline.write_bytes(bare(tool.read_bytes()))
        host = Fleet(folder / "libraries").host(folder / "node", ["h100"] * 8, driver="580")
        (host.folder / "kmsg").write_text("".join(f"6,{line},1,-;pci 0000:00:01.0: ok\n" for line in range(3000)))
        ratios = [ratio("8 H100", host, baseline, tool)]
        host.state_dir.mkdir(exist_ok=True)
        (host.state_dir / "policy.json").write_text(POLICY)
        cost(host, tool, "apply")
        ratios.append(ratio("8 H100 with a stored policy", host, baseline, tool))
    print(f"bound: {BOUND} times the CPU of a zipapp that only imports pynvml")
    return int(max(ratios) > BOUND)


if __name__ == "__main__":
    sys.exit(main())
