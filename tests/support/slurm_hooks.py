"""Stand-ins for squeue, scontrol and systemctl. The scenario `slurm` runs the same code against the real ones."""

import os
import shlex

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks import cgroup, settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks.dispatch import Hooks
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import scripts

COMMAND = """#!/bin/sh
cd {folder}
name=${{0##*/}}
echo "$name $*" >>calls
[ "$1" != --version ] || exec cat version
[ ! -e down ] || {{ echo "Unable to contact slurm controller (connect failure)" >&2; exit 1; }}
case $* in *--nodelist*) exec cat on-node.out ;; esac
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
        (folder / "on-node.out").touch()
        (folder / "systemctl.out").write_text("active\n")
        monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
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

    def job(
        self, number=7, oversubscribe="NO", tres="gres/nvgpufreq|N/A|N/A|N/A", exclusive=None, gpus=None, comment=None
    ):
        for name, value in {"SLURM_JOB_GPUS": gpus, "CUDA_VISIBLE_DEVICES": gpus, "SLURM_JOB_COMMENT": comment}.items():
            self._monkeypatch.setenv(name, value or "")
            if value is None:
                self._monkeypatch.delenv(name)
        self.says(f"{number}|{oversubscribe}|{tres}|\n")
        self._monkeypatch.setenv("SLURM_JOB_ID", str(number))
        if exclusive:
            self._monkeypatch.setenv("SLURM_JOB_EXCLUSIVE", exclusive)

    def offers(self, host, gres=None, lines=None, fenced=False):
        """Writes Slurm's files. By default they list the host's GPUs in NVML's order, as slurm_gres does."""
        minors = host.column("minor")
        files = {
            "slurm.conf": f"TaskPlugin=task/cgroup\nNodeName=n1 Gres={gres or f'gpu:{len(minors)}'}\n",
            "gres.conf": lines or "".join(f"Name=gpu File=/dev/nvidia{minor}\n" for minor in minors),
            "cgroup.conf": f"ConstrainDevices={'yes' if fenced else 'no'}\n",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self._monkeypatch.setenv("SLURM_CONF", str(self.folder / "slurm.conf"))

    def run_in_job(self, host, *indices):
        """As with PrologFlags=RunInJob and ConstrainDevices=yes, for which the scenario `vm` has a real cgroup."""
        for index, bus_id in enumerate(host.column("bus_id")):
            (self.folder / "proc" / bus_id[4:].lower()).mkdir(parents=True)
            if index not in indices:
                host.fault("fenced", gpu=index)
        self._monkeypatch.setattr(cgroup, "open_gpus", lambda: len(indices))
        self._monkeypatch.setattr(cgroup, "DRIVER_GPUS", self.folder / "proc")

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
    monkeypatch.setattr(scripts, "HOOK_FOLDER", tmp_path / "lib/gpufleet")
    monkeypatch.setattr(scripts, "COMMAND", tmp_path / "gpufleet")
    return Slurm(tmp_path / "slurm", monkeypatch)


@pytest.fixture
def hooks():
    return Hooks(NvmlOptions(), to_syslog=False)
