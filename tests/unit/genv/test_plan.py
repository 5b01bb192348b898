import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import release, services, setup, site, state
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv.settings import parse
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv.upkeep import Outcome


@pytest.fixture(autouse=True)
def node(tmp_path, monkeypatch, make_host):
    """A node where genv is already installed."""
    make_host("t4").activate()
    monkeypatch.setattr(site, "HOME", tmp_path / "opt" / "genv")
    monkeypatch.setattr(site, "COMMAND", tmp_path / "command")
    monkeypatch.setattr(services, "UNIT_FOLDER", tmp_path)
    monkeypatch.setattr(release, "works", lambda *arguments: True)


def converge(folder, **variables):
    settings, outcome = parse({"tmpdir": str(folder), **variables}), Outcome()
    setup.plan(settings, Outcome(), check_mode=False)
    setup.apply(settings, outcome, False, None)
    return outcome


def test_folder_moves_only_when_nothing_is_attached(folder, fill, tmp_path):
    converge(folder)
    fill(1, alice=[0])
    with pytest.raises(GpuFleetError, match="handed out twice"):
        converge(tmp_path / "new")
    assert not (tmp_path / "new").exists()
    fill(1)
    assert "log in again" in converge(tmp_path / "new").warnings[0]
    assert (site.recorded_tmpdir(), folder.exists()) == (tmp_path / "new", False)


def test_gpus_are_listed_as_genv_would_see_them_with_the_sites_variables(folder):
    converge(folder, environment={"GENV_MOCK_DEVICE_COUNT": 3})
    assert state.read(folder).memory_mib == [15360] * 3


def test_missing_group_is_refused_but_only_a_warning_in_check_mode(folder):
    with pytest.raises(GpuFleetError, match="no such group"):
        converge(folder, group="no-such-group")
    outcome = Outcome()
    setup.plan(parse({"tmpdir": str(folder), "group": "no-such-group"}), outcome, check_mode=True)
    assert "no such group" in outcome.warnings[0]
    assert not folder.exists()


def test_another_install_is_neither_replaced_nor_removed(folder):
    converge(folder)
    site.COMMAND.write_text("#!/usr/bin/python3\n")
    with pytest.raises(GpuFleetError, match="another install of genv"):
        converge(folder)
    setup.remove(Outcome(), write=True)
    assert (site.COMMAND.exists(), site.HOME.parent.exists(), folder.exists()) == (True, False, False)


def test_plan_says_when_the_root_service_has_to_end(folder, tmp_path):
    (tmp_path / "gpufleet-genv-enforce.service").touch()
    on = {"tmpdir": str(folder), "enforce": True, "enforce_trust_all_users": True}
    plans = [setup.plan(parse(values), Outcome(), False) for values in (on, {**on, "enforce": False})]
    assert [plan["ends_enforce"] for plan in plans] == [False, True]
