import re
import tempfile

import pytest
import yaml

from support import ROOT
from support.ansible import run_playbook
from support.awx import TOKEN, Awx
from support.awx_jobs import Launcher, clone_project


@pytest.fixture(scope="session")
def site():
    """The variables of the guide's example."""
    return yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/awx.md").read_text(), re.DOTALL)[1])


@pytest.fixture(scope="session")
def awx(tmp_path_factory, site):
    """What the playbook loaded. The server has stopped, and its objects remain."""
    with Awx() as server:
        run = run_playbook(
            tmp_path_factory.mktemp("load"), "gpufleet.nvidia.awx", "-vvv", variables=site, env=server.env
        )
    assert run.stats == {"gpufleet_awx": {"localhost": {"changes": len(server.writes)}}}
    assert TOKEN not in run.output
    return server


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return clone_project(tmp_path_factory.mktemp("awx") / "project")


@pytest.fixture
def launcher(awx, project, tmp_path):
    return lambda fleet, **options: Launcher(awx, project, tempfile.mkdtemp(dir=tmp_path), fleet, **options)
