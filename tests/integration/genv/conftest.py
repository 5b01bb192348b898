import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import release
from support import CACHE, require


@pytest.fixture(scope="session")
def wheels():
    require((CACHE / "genv" / ".done").exists(), "genv's wheels (make setup)")
    return CACHE / "genv" / "wheels"


@pytest.fixture(scope="session")
def python():
    """One that every user can run, wherever the checkout lies."""
    require(os.path.exists("/usr/bin/python3"), "/usr/bin/python3")
    return "/usr/bin/python3"


@pytest.fixture(scope="session")
def home(wheels, python):
    """The real genv, installed as the role does it. pytest's own folders are closed to other users."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    release.install(folder, "1.4.3", python, wheels, None)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def make_genv_host(make_host, home, tmp_path, monkeypatch):
    """A simulated host with genv on its PATH, made this process's own."""

    def make(*boards):
        host = make_host(*boards)
        (host.folder / "bin" / "genv").symlink_to(home / "current" / "bin" / "genv")
        monkeypatch.setenv("GENV_TMPDIR", str(tmp_path / "genv"))
        return host.activate()

    return make


@pytest.fixture
def run():
    def run(*command, ok=True, **variables):
        env = {**os.environ, **variables}
        done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, check=False)
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def activate(run):
    """Activates an environment that lasts as long as the test."""
    return lambda eid, *options: run("genv", "activate", "--shell", os.getpid(), "--id", eid, *options)
