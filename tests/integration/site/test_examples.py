"""What docs/simulator.md has users do: their own molecule scenario, from a copy of examples/, and its commands."""

import json
import re
import shutil
import subprocess

import pytest

from support import ROOT
from support.ansible import NEWEST, environment


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "project")


def molecule(project, command):
    scratch = project.parent
    program = NEWEST.program("molecule")
    env = {**environment(scratch), "MOLECULE_EPHEMERAL_DIRECTORY": str(scratch / "ephemeral"), "NO_COLOR": "1"}
    env["PATH"] = f"{program.rpartition('/')[0]}:{env['PATH']}"
    return subprocess.run(
        [program, command, "--scenario-name", "policy"],
        cwd=project,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )


def edit_policy(project, old, new):
    path = project / "inventory/group_vars/gpu.yml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_good_policy_passes_even_if_it_needs_a_reboot(project):
    edit_policy(project, "ecc: true", "ecc: false")
    done = molecule(project, "test")
    assert done.returncode == 0, done.stdout
    assert "2 hosts, 3 GPUs: 2 " in done.stdout
    assert not (project.parent / "ephemeral/fleet").exists()


def test_a_policy_that_a_board_cannot_take_fails(project):
    edit_policy(project, "power_limit: 90%", "power_limit: 400")
    done = molecule(project, "converge")
    assert done.returncode != 0
    assert "outside 100-350 W" in done.stdout, done.stdout


def test_the_guides_commands_run_as_written(tmp_path):
    guide = (ROOT / "docs/simulator.md").read_text().partition("## By hand")[2].partition("\n## ")[0]
    env = {**environment(tmp_path), "COLLECTION": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    env["PATH"] = f"{NEWEST.program('python3').rpartition('/')[0]}:{env['PATH']}"
    script = "\n".join(re.findall(r"(?m)^\$ (.*)", guide))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, timeout=600, check=True)
    hosts = json.loads((tmp_path / "gpufleet-report/report.json").read_text())["hosts"]
    assert {name: row["status"] for name, row in hosts.items()} == {"train": "error", "infer": "ok"}
    assert hosts["infer"]["gpus"][0]["settings"]["persistence_mode"] is True
