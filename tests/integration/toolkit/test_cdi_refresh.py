"""The CDI specification follows the MIG layout, by whichever way that changes."""

import shutil

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import POLICY
from support.ansible import OLDEST, run_playbook
from support.simulator import inventory

MIG = {"mig": {"3g.40gb": 2}}


@pytest.fixture
def host(site, make_host):
    return make_host("a100").activate()


@pytest.fixture
def spec(site, host):
    """The role has written it, and nvidia-ctk would find one device more by now."""
    (site.root / "dev").mkdir()
    (site.root / "dev/nvidia0").touch()
    spec = site.root / "cdi/nvidia.yaml"
    site.write("cdi_config", f"NVIDIA_CTK_DRIVER_ROOT={site.root}\nNVIDIA_CTK_CDI_OUTPUT_FILE_PATH={spec}\n")
    site.run("cdi")
    (site.root / "dev/nvidia1").touch()
    return spec


def devices(spec):
    return spec.read_text().count("- name:")


def test_a_module_refreshes_it_only_after_a_change_of_mig(spec):
    apply({"power_limit": 300}, NvmlOptions())
    apply(MIG, NvmlOptions(), check=True)
    assert devices(spec) == 1
    apply(MIG, NvmlOptions())
    assert devices(spec) == 2


def test_configure_refreshes_it(host, spec, tmp_path):
    fleet = inventory(host, ansible_become=False, gpu_config_policy=MIG, gpu_config_persist=False)
    run_playbook(tmp_path, "gpufleet.nvidia.configure", inventory=fleet, stack=OLDEST)
    assert devices(spec) == 2


def test_the_boot_unit_writes_it_after_the_layout_or_where_the_boot_has_lost_it(host, spec):
    POLICY.save({"policy": MIG, "library_path": None})
    host.gpufleet("apply", "--check")
    assert devices(spec) == 1
    assert (host.gpufleet("apply").returncode, devices(spec)) == (0, 2)
    shutil.rmtree(spec.parent)
    assert (host.gpufleet("apply").returncode, devices(spec)) == (0, 2)


def test_a_refresh_that_fails_is_no_success(site, host, spec):
    POLICY.save({"policy": MIG, "library_path": None})
    shutil.rmtree(site.root / "dev")
    done = host.gpufleet("apply")
    assert (done.returncode, devices(spec)) == (2, 1)
    assert "The CDI specification is not up to date" in done.stderr
