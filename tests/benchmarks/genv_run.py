"""`genv run 1 -- true` against `genv activate --gpus 1` in genv's own bash function, with none of our guards."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import release
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions import zipapp
from support import CACHE
from support.simulator import Fleet

BOUND = 1.5
ROUNDS = 7


def cpu_seconds(command, variables):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=variables, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        home.chmod(0o755)
        release.install(home, "1.4.3", "/usr/bin/python3", CACHE / "genv" / "wheels", None)
        host = Fleet(home / "libraries").host(home / "node", ["a100"] * 8)
        (home / "gpufleet").write_bytes(zipapp.build())
        variables = {**os.environ, **host.env, "GPUFLEET_GENV_HOME": folder, "GENV_TMPDIR": str(home / "state")}
        variables["PATH"] = f"{home}/current/bin:{variables['PATH']}"
        activate = f'. {home}/current/init.bash; genv activate --gpus 1; test "$CUDA_VISIBLE_DEVICES" = 0'
        commands = (
            [sys.executable, home / "gpufleet", "genv", "--", "run", "1", "--", "true"],
            ["bash", "--norc", "-c", activate],
        )
        rounds = [[cpu_seconds(command, variables) for command in commands] for _ in range(ROUNDS)]
    ratio = statistics.median(run / activated for run, activated in rounds)
    seconds = statistics.median(run for run, _ in rounds)
    print(f"genv run: {seconds:.2f} s of CPU time on 8 GPUs, {ratio:.2f} times genv activate (bound {BOUND})")
    return int(ratio > BOUND)


if __name__ == "__main__":
    sys.exit(main())
