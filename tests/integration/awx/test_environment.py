"""The execution environment's files, as ansible-builder reads them."""

import subprocess

import yaml

from support import ROOT
from support.ansible import NEWEST


def builder(*args):
    command = [NEWEST.program("ansible-builder"), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_build_context_has_the_requirements(tmp_path):
    builder(
        "create", "--file", ROOT / "execution-environment.yml", "--context", tmp_path, "--output-filename=Containerfile"
    )
    assert "nvidia-ml-py" in (tmp_path / "_build/requirements.txt").read_text()
    assert "kubernetes.core" in (tmp_path / "_build/requirements.yml").read_text()
    assert "openssh-clients" in (tmp_path / "_build/bindep.txt").read_text()
    (helm,) = (line for line in (tmp_path / "Containerfile").read_text().splitlines() if "get.helm.sh" in line)
    subprocess.run(["sh", "-n", "-c", helm.removeprefix("RUN ")], check=True)


def test_image_that_installs_the_collection_gets_its_requirements():
    found = yaml.safe_load(builder("introspect", ROOT / "playbooks/collections"))
    assert any(line.startswith("nvidia-ml-py") for line in found["python"])
    assert any(line.startswith("openssh-clients") for line in found["system"])
