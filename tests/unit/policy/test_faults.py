"""Sick drivers, lost GPUs and writes that go wrong."""

import sys

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply as apply_policy
from support.engine import apply, changed, refusal

POLICY = {"persistence_mode": True, "power_limit": 300}


@pytest.fixture
def host(make_host):
    return make_host("a100", "a100", "a100").activate()


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("not_installed", "Install the driver"),
        ("unloaded", "modprobe nvidia"),
        ("mismatch", "Reboot the node"),
        ("no_permission", "become: true"),
        ("not_root", "become: true"),
    ],
)
def test_each_driver_problem_has_its_remedy(host, fault, remedy):
    host.fault(fault)
    message = str(refusal(apply, **POLICY))
    assert remedy in message
    assert message.endswith("Nothing was changed.")


def test_check_mode_needs_no_root(host):
    host.fault("not_root")
    assert len(apply(check=True, **POLICY)["changes"]) == 6


def test_without_a_binding_the_package_is_named(host, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert "pip install nvidia-ml-py" in str(refusal(apply, **POLICY))


def test_library_path_may_be_a_driver_root(host, tmp_path):
    root = tmp_path / "driver"
    assert "holds no libnvidia-ml.so.1" in str(refusal(apply_policy, POLICY, NvmlOptions(str(root))))
    (root / "usr").mkdir(parents=True)
    (root / "usr/lib64").symlink_to(host.env["LD_LIBRARY_PATH"])
    apply_policy(POLICY, NvmlOptions(str(root)))
    assert host.column("power_limit") == [300] * 3


@pytest.mark.parametrize(("fault", "cause"), [("fail", "NVML error 999"), ("ignore", "reads back as 500")])
def test_a_bad_write_undoes_the_earlier_ones(host, fault, cause):
    before = host.snapshot()
    host.fault(fault, gpu=2, call="SetPowerManagementLimit")
    error = refusal(apply, **POLICY)
    assert "GPU 2" in str(error)
    assert cause in str(error)
    assert len(error.result["undone"]) == 5
    assert error.result["not_undone"] == []
    assert not (error.result["changed"])
    assert host.snapshot() == before


def test_what_cannot_be_undone_is_named(host):
    apply(persistence_mode=True)
    host.fault("fail", skip=1)
    error = refusal(apply, **POLICY)
    assert "Could not be undone: power_limit on GPU 0, which was 500" in str(error)
    assert "Nothing was changed" not in str(error)
    assert error.result["changed"]
    assert host.column("power_limit") == [300, 500, 500]


def test_a_readable_limit_that_cannot_be_written_names_the_driver(host):
    host.fault("fail", call="SetPowerManagementLimit", code=3)
    assert "power_limit is not supported: the board or its driver does not support it (driver 575" in str(
        refusal(apply, **POLICY)
    )


@pytest.mark.parametrize(("fault", "code"), [("lost", 15), ("lost", 999), ("dropped", None)])
def test_a_lost_gpu_does_not_hide_the_others(host, fault, code):
    uuids = host.column("uuid")
    host.fault(fault, gpu=1, code=code)
    for selector in ("all", uuids[1]):
        assert "on_lost: skip" in str(refusal(apply, gpus=selector, **POLICY))
    assert host.writes() == []
    assert changed(apply(gpus=uuids[2], **POLICY)) == [(2, "persistence_mode"), (2, "power_limit")]
    assert [row["index"] for row in apply(on_lost="skip", **POLICY)["lost"]] == [1]
    assert host.column("power_limit") == [300, 500, 300]


def test_a_gpu_that_is_lost_in_mid_run_is_skipped_on_request(host):
    host.fault("fail", gpu=1, code=15)
    result = apply(on_lost="skip", **POLICY)
    assert [row["index"] for row in result["lost"]] == [1]
    assert host.column("power_limit") == [300, 500, 300]


def test_a_garbled_name_matches_no_name_and_warns(host):
    host.fault("garbled_name", gpu=0)
    result = apply(gpus="name:*", **POLICY)
    assert "no readable name" in result["warnings"][0]
    assert host.column("power_limit") == [500, 300, 300]


@pytest.mark.parametrize("call", ["nvmlInit", "SetPowerManagementLimit"])
def test_a_hang_ends_in_an_error_and_frees_the_lock(host, call):
    host.fault("hang", call=call)
    error = refusal(apply, timeout=2, **POLICY)
    assert call in str(error)
    assert error.result["state_unknown"]
    assert "Nothing was changed" not in str(error)
    host.clear_faults()
    apply(**POLICY)
    assert host.column("power_limit") == [300] * 3
