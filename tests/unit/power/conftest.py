import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._power import node
from support.power import persistent


@pytest.fixture(autouse=True)
def no_installed_files(tmp_path, monkeypatch):
    """The command and the units of the machine that runs the tests are neither read nor written."""
    for name in ("COMMAND", "BOOT_UNIT", "UNIT_FOLDER"):
        monkeypatch.setattr(node, name, tmp_path / name.lower())


@pytest.fixture
def pair(make_host):
    """Two boards with limits from 200 W to their default of 700 W."""
    return persistent(make_host("h100", "h100").activate())
