"""The Slurm template through ansible-runner, over SSH and sudo, on a guest that is a whole cluster."""

import json
import os
import subprocess
import sys

import pytest

from support import CACHE, ROOT, require
from support.ansible import OLDEST, run_playbook

GUESTS = [sys.executable, ROOT / "tests/hosts/guests.py"]
INSTALL = """
cp -r /mnt/site /tmp/site
sed -i 's/SlurmctldHost=controller/SlurmctldHost=node1/; s/node\\[1-2\\]/node1/' /tmp/site/slurm.conf
/tmp/site/install slurmctld
/tmp/site/install slurmd
timeout 120 srun --chdir=/ true </dev/null
"""


@pytest.fixture
def ssh(tmp_path):
    require(sys.platform == "linux" and os.geteuid() == 0, "root on Linux")
    require((CACHE / "hosts/images/bookworm").is_dir(), "the guest images (make images)")
    spec = {"node1": {"suite": "bookworm", "mounts": {"/mnt/site": str(ROOT / "extensions/molecule/slurm/site")}}}
    owned = {**os.environ, "GUESTS_OWNER": str(os.getpid())}
    subprocess.run([*GUESTS, "up", tmp_path / "guests", json.dumps(spec)], env=owned, check=True)
    yield tmp_path / "guests/ssh"
    subprocess.run([*GUESTS, "down", tmp_path / "guests"], check=True)


def test_slurm_gets_the_gpus(launcher, ssh, tmp_path):
    subprocess.run([ssh, "node1", "sudo sh -e"], input=INSTALL, text=True, check=True)
    node = {"simulator_gpus": ["t4", "t4"], "slurm_gres_types": {"*T4*": "t4"}}
    fleet = {"gpu": {"hosts": {"node1": node}}, "slurm_controller": {"hosts": {"node1": None}}}
    env = {
        "ANSIBLE_SSH_EXECUTABLE": str(ssh),
        "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=10m -o ControlPath=/run/ssh-%C",
        "ANSIBLE_SSH_TRANSFER_METHOD": "piped",
        "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
        "ANSIBLE_REMOTE_TMP": "~/.ansible/tmp",
        "ANSIBLE_TIMEOUT": "60",
    }
    prepare = [{"hosts": "gpu", "become": True, "gather_facts": False, "roles": ["gpufleet.nvidia.simulator"]}]
    run_playbook(tmp_path, prepare, inventory=fleet, env=env, stack=OLDEST)

    job = launcher(fleet, env=env).launch("gpufleet slurm", gpufleet_hosts=None, gpufleet_drain_ok="false")

    assert job.ok, job.output
    expected = {"node": "node1", "gres": "gpu:t4:2", "status": "changed", "out_of_service": None}
    assert expected.items() <= job.artifacts["gpufleet_slurm"]["node1"].items()
    assert "Gres=gpu:t4:2" in subprocess.check_output([ssh, "node1", "scontrol show node node1"], text=True)
