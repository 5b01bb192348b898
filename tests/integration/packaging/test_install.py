"""The collection as a user gets it: installed by ansible-galaxy, away from the checkout."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import PurePosixPath

import pytest

from gpusim.machine import Machine
from support import CACHE, ROOT, require
from support.ansible import NEWEST, OLDEST, environment, run_playbook

SHIPPED_FOLDERS = {"changelogs", "docs", "examples", "meta", "playbooks", "plugins", "roles"}
SHIPPED_FILES = {"CHANGELOG.rst", "CONTRIBUTING.md", "COPYING", "FILES.json", "MANIFEST.json", "README.md"}
SHIPPED_FILES |= {"execution-environment.yml"}
SCRATCH = [
    ".cache/pytest/x",
    "dist/old.tar.gz",
    "gpufleet-report/report.json",
    "importer_result.json",
    "playbooks/gpufleet-report/report.json",
    "playbooks/site.retry",
    "plugins/modules/__pycache__/ecc.cpython-313.pyc",
    "plugins/modules/ecc.py~",
    "roles/genv/tasks/.main.yml.swp",
    "roles/genv/tasks/main.yml.orig",
]


def call(*command, cwd, **env):
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**environment(cwd), "ANSIBLE_HOME": str(cwd.parent / "home"), **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree, with what a developer's checkout gathers lying about uncommitted."""
    clone = tmp_path_factory.mktemp("packaging") / "clone"
    names = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in filter(None, os.fsdecode(names).split("\0")):
        if os.path.lexists(ROOT / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name, follow_symlinks=False)
    identity = ("-c", "user.name=Tests", "-c", "user.email=tests@example.org", "-c", "commit.gpgsign=false")
    for words in (["init"], ["add", "--all"], ["commit", "--message", "Everything"]):
        call("git", *identity, *words, cwd=clone)
    for name in SCRATCH:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).touch()
    return clone


@pytest.fixture(scope="module")
def tarball(clone):
    call(NEWEST.program("ansible-galaxy"), "collection", "build", "--output-path", clone.parent, cwd=clone)
    (tarball,) = clone.parent.glob("*.tar.gz")
    return tarball


def check_contents(names):
    paths = [PurePosixPath(name) for name in names]
    assert {path.parts[0] for path in paths} == SHIPPED_FOLDERS | SHIPPED_FILES
    unwanted = {"tests", "molecule", "collections", "gpufleet-report", "__pycache__"}
    ours = [path for path in paths if path.parts[:2] != ("examples", "molecule")]  # That scenario is for users to copy.
    assert [path for path in ours if unwanted & set(path.parts) or str(path) in SCRATCH] == []


def test_the_tarball_holds_no_tests_stray_links_or_scratch_files(tarball):
    with tarfile.open(tarball) as archive:
        check_contents(archive.getnames())
        links = {member.name: member.linkname for member in archive if not (member.isfile() or member.isdir())}
    # The simulator compiles the very source of the diagnostics' kernels.
    assert links == {
        "roles/simulator/files/gpusim/cuda/kernels.c": "../../../../../plugins/module_utils/_diagnostics/kernels.c"
    }


def test_galaxy_importer_accepts_the_tarball_without_a_warning(tarball, tmp_path):
    programs = CACHE / "packaging/bin"
    require((programs / "python").exists(), f"{programs} (make setup)")
    settings = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONWARNINGS": "ignore",
        "GALAXY_IMPORTER_ANSIBLE_LOCAL_TMP": str(tmp_path),
        "GALAXY_IMPORTER_RUN_ANSIBLE_LINT": "false",  # make lint runs it, with more rules.
    }
    output = call(programs / "python", "-m", "galaxy_importer.main", tarball, cwd=tmp_path, **settings)
    assert [line for line in output.splitlines() if line.startswith(("WARNING", "ERROR"))] == []
    result = json.loads((tmp_path / "importer_result.json").read_text())
    contents = result["docs_blob"]["contents"]
    documented = {one["content_name"] for one in contents if one["doc_strings"] or one["readme_html"]}
    assert documented >= {path.stem for path in (*ROOT.glob("plugins/modules/[!_]*.py"), *ROOT.glob("roles/*"))}


@pytest.mark.parametrize(("source", "stack"), [("tarball", NEWEST), ("git", OLDEST)], ids=["tarball", "git"])
def test_the_demo_runs_from_an_install(source, stack, clone, tarball, tmp_path):
    installed = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed"), "PYTHONPATH": "", "LD_LIBRARY_PATH": ""}
    what = tarball if source == "tarball" else f"git+file://{clone}"
    call(stack.program("ansible-galaxy"), "collection", "install", what, cwd=tmp_path, **installed)
    collection = tmp_path / "installed/ansible_collections/gpufleet/nvidia"
    check_contents(path.relative_to(collection) for path in collection.rglob("*"))

    # The tarball's run has the whole story, and the other shows that the rest needs no compiler.
    compiler = {} if source == "tarball" else {"CC": "no-such-compiler"}
    settings = {**installed, **compiler, "ANSIBLE_STDOUT_CALLBACK": "gpufleet.nvidia.summary"}
    variables = {"gpufleet_demo_dir": str(tmp_path)}
    run = run_playbook(tmp_path, "gpufleet.nvidia.demo", variables=variables, stack=stack, env=settings)

    (scratch,) = tmp_path.glob("gpufleet-demo-*")
    assert json.loads((scratch / "report.json").read_text())["totals"]["in_policy"] == 3
    assert [gpu["power_limit"] for gpu in Machine(scratch / "hosts/train3/sim").snapshot()] == [600, 600]
    assert "power_limit: 600  # 4 of 6 GPUs" in run.output
    assert "TASK" not in run.output
    assert len(run.output.splitlines()) < 80
    if compiler:
        assert "needs a C compiler" in run.output
        again = run_playbook(tmp_path, *run.output.splitlines()[-1].split()[1:], stack=stack, env=settings)
        assert "Configured 3 of 3 hosts. Settings changed: 0." in again.output
    else:
        assert run.stats["gpufleet_repair"]["train2"]["status"] == "repaired"
