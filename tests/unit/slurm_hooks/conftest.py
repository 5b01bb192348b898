"""Stand-ins for squeue, scontrol and systemctl. The scenario `slurm` runs the same code against the real ones."""

import os
import shlex

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml import Driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hooks import scripts, settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hooks.hooks import Hooks

COMMAND = """#!/bin/sh
cd {folder}
name=${{0##*/}}
echo "$name $*" >>calls
[ "$1" != --version ] || exec cat version
[ ! -e down ] || {{ echo "Unable to contact slurm controller (connect failure)" >&2; exit 1; }}
[ ! -e "$name.out" ] || cat "$name.out"
"""


class Slurm:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self._monkeypatch = monkeypatch
        (folder / "bin").mkdir(parents=True)
        for name in ("squeue", "scontrol", "systemctl"):
            (folder / "bin" / name).write_text(COMMAND.format(folder=shlex.quote(str(folder))))
            (folder / "bin" / name).chmod(0o755)
        (folder / "calls").touch()
        self.version("24.11.5")
        self.node()

    def version(self, number):
        (self.folder / "version").write_text(f"slurm-wlm {number}\n")

    def node(self, state="IDLE", reason="", gres="gpu:2", version="24.11.5"):
        (self.folder / "scontrol.out").write_text(
            f"NodeName=n1 Arch=x86_64\n   Gres={gres}\n   NodeAddr=n1 NodeHostName=n1 Version={version}\n"
            f"   State={state} ThreadsPerCore=2\n   BootTime=2026-01-01T00:00:00 SlurmdStartTime=2026-01-01T00:01:00\n"
            + (f"   Reason={reason} [root@2026-01-01T00:02:00]\n" if reason else "")
        )

    def job(self, number=7, oversubscribe="NO", tres="gres/nvgpufreq|N/A|N/A|N/A", exclusive=None):
        self.says(f"{number}|{oversubscribe}|{tres}|\n")
        self._monkeypatch.setenv("SLURM_JOB_ID", str(number))
        if exclusive:
            self._monkeypatch.setenv("SLURM_JOB_EXCLUSIVE", exclusive)

    def says(self, text):
        (self.folder / "squeue.out").write_text(text)

    def go_down(self):
        (self.folder / "down").touch()

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def drain_reasons(self):
        return [call.partition("State=DRAIN Reason=")[2] for call in self.calls if "State=DRAIN" in call]

    def turn_on(self, **features):
        features = {name: {"scripts": True, **options} for name, options in features.items()}
        settings.SETTINGS.save({"features": features, "conf": None, "prefix": str(self.folder)})


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLURM")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    monkeypatch.setenv("GPUFLEET_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("GPUFLEET_RUN_DIR", str(tmp_path / "run" / "gpufleet"))
    monkeypatch.setattr(scripts, "LIBRARY", str(tmp_path / "lib"))
    monkeypatch.setattr(scripts, "TOOL", str(tmp_path / "gpufleet"))
    return Slurm(tmp_path / "slurm", monkeypatch)


@pytest.fixture
def hooks():
    return Hooks(Driver(), to_syslog=False)
