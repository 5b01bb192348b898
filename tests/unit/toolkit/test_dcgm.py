"""The role dcgm, short of the package managers and systemd, which the scenario container_toolkit has."""

import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._dcgm import packages, services
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import clients
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages import repository
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._dcgm import dashboard, options

NVIDIA = "https://developer.download.nvidia.com/compute/cuda/repos"
CORE = "datacenter-gpu-manager-4-core"


def system(family, name, version, architecture="x86_64"):
    facts = {"os_family": family, "distribution": name, "distribution_version": version, "architecture": architecture}
    return {**facts, "distribution_major_version": version.partition(".")[0]}


UBUNTU = system("Debian", "Ubuntu", "24.04")


@pytest.fixture
def add(make_host, tmp_path, monkeypatch):
    def add(facts=UBUNTU, check=False, **variables):
        given = options.module_options({f"dcgm_{name}": value for name, value in variables.items()}.get)
        services.parse_address(given["exporter_address"])
        key = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n"
        return packages.add({**given, "facts": facts}, NvmlOptions(), check, lambda _: key)

    add.installed, add.etc, add.host = {}, tmp_path / "etc", make_host("h100", driver="535").activate()
    add.text = lambda: "".join(path.read_text() for path in add.etc.rglob("gpufleet-*"))
    monkeypatch.setattr(repository, "ETC", add.etc)
    monkeypatch.setattr(repository, "installed", lambda _: add.installed)
    return add


@pytest.mark.parametrize(
    "facts, key",
    [
        (UBUNTU, "ubuntu2404/x86_64/3bf863cc.pub"),
        (system("Debian", "Debian", "13.1", "aarch64"), "debian13/sbsa/8793F200.pub"),
        (system("RedHat", "Rocky", "9.4"), "rhel9/x86_64/D42D0685.pub"),
    ],
)
def test_the_repository_is_that_of_the_system(add, facts, key):
    assert add(facts)["changed"]
    assert f"{NVIDIA}/{key}" in add.text()
    assert not add(facts)["changed"]


@pytest.mark.parametrize("board, driver, cuda", [("h100", "535", 12), ("h100", "580", 13), ("v100", "580", 12)])
def test_the_packages_are_those_of_the_driver_and_the_boards(add, make_host, board, driver, cuda):
    make_host(board, driver=driver).activate()
    assert f"datacenter-gpu-manager-4-cuda{cuda}" in add()["packages"]


def test_a_site_that_has_the_repository_gets_no_entry_and_no_pin(add):
    site = add.etc / "apt/sources.list.d/cuda.list"
    site.parent.mkdir(parents=True)
    site.write_text(f"deb [signed-by=/k] {NVIDIA}/ubuntu2404/x86_64/ /\n")
    add()
    assert add.text() == ""


def test_only_what_the_role_installed_is_its_to_remove(add):
    add.installed[CORE] = "1:4.5.3-1"
    new = add(exporter=False)["packages"]
    assert len(new) == 3
    add.installed.update(dict.fromkeys(new, "1:4.5.3-1"))
    assert add(exporter=False, version="4.5.3")["packages"] == []
    assert f"{CORE}=*4.6.0-**" in add(exporter=False, version="4.6.0")["packages"]
    assert add.text().index("Pin: version *4.6.0-**") < add.text().index("Pin: release")
    assert packages.ours("Debian") == sorted(new)


def test_check_mode_writes_nothing(add):
    assert add(check=True)["changed"]
    assert not add.etc.exists()
    assert not add.host.state_dir.exists()


@pytest.mark.parametrize(
    "variables, words",
    [
        ({"version": 4.5}, "dcgm_version is 4.5"),
        ({"exporter_address": ":9400 -d"}, "dcgm_exporter_address"),
        ({"exporter_address": 70000}, "dcgm_exporter_address"),
        ({"counters": ["DCGM_FI_DEV_FANSPEED"]}, r"dcgm_counters\[0\].*DCGM_FI_DEV_FAN_SPEED"),
        ({"counters": ["DCGM_FI_DEV_FAN_SPEED"], "counters_mode": "replace", "dashboard_file": "d"}, "needs metrics"),
        ({"facts": system("Debian", "Linux Mint", "22")}, "Set dcgm_repository and dcgm_key_url"),
        ({"facts": system("Suse", "SLES", "15")}, "Allowed: Debian, RedHat"),
    ],
)
def test_bad_input_changes_nothing(add, variables, words):
    with pytest.raises(Invalid, match=words):
        add(**variables)
    assert not add.etc.exists()


def test_version_3_and_a_missing_driver_are_explained(add):
    add.host.fault("not_installed")
    with pytest.raises(Invalid, match="or set dcgm_cuda"):
        add()
    add.installed["datacenter-gpu-manager"] = "1:3.3.9"
    with pytest.raises(Invalid, match="conflicts with version 4"):
        add(cuda=12)


def test_maintenance_stops_dcgm_only_where_the_role_runs_it(add, monkeypatch):
    monkeypatch.setattr(clients.systemd, "is_active", lambda unit: "dcgm" in unit)
    assert clients.running() == []
    add()
    assert clients.running() == ["nvidia-dcgm-exporter.service", "nvidia-dcgm.service"]


def test_the_dashboard_is_the_operators(tmp_path):
    options.dashboard_edits({"dcgm_dashboard_file": str(tmp_path / "gpus.json")}.get).apply()
    assert json.loads((tmp_path / "gpus.json").read_text()) == dashboard.grafana()
