import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import systemd
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.findings import starting
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.observations import note_reset
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from support.health import load_driver, write_sysfs

FAILED, WAITING = ("fabric", 1, "fail", "reset"), ("fabric", 1, "warn", "none")
GPU = {"bus/pci/devices/0000:07:00.0/vendor": "0x10de", "bus/pci/devices/0000:07:00.0/class": "0x030200"}
SWITCH = {"bus/pci/devices/0000:c4:00.0/vendor": "0x10de", "bus/pci/devices/0000:c4:00.0/class": "0x068000"}


@pytest.mark.parametrize(
    ("driver", "fault"),
    [("535", {"fabric_status": 999}), ("575", {"fabric_status": 999}), ("610", {"fabric_state": 2})],
)
@pytest.mark.parametrize("mig", [False, True], ids=["links down", "mig"])
def test_neither_dead_links_nor_mig_hide_a_broken_fabric(node, health, driver, fault, mig):
    host = node("h100", "h100", driver=driver)
    apply({"persistence_mode": True, "mig": mig}, NvmlOptions())
    for gpu in (0, 1):
        host.set(gpu, volatile_nvlinks_down=[] if mig else list(range(18)), **fault)
    assert health().found == [("fabric", 0, "fail", "reset"), FAILED]


def test_a_gpu_may_join_until_the_grace_period_after_the_driver_loads_is_over(node, health):
    host = node("h100", "h100")
    host.set(1, fabric_state=2)
    load_driver(host, ago=20)
    assert health(grace_period=19).found == [FAILED]
    result = health(grace_period=600, fail_checks="fabric")
    assert result.found == [WAITING]
    assert result["findings"][0]["advisory"]
    assert [row["check"] for row in starting(result)] == ["fabric"]


def test_a_gpu_that_had_joined_and_starts_over_gets_a_new_grace_period(node, health, monkeypatch):
    host = node("h100", "h100")
    apply({"persistence_mode": True}, NvmlOptions())
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 1000)
    assert health(grace_period=600).found == []
    host.set(1, fabric_state=2)
    assert health(grace_period=600).found == [WAITING]
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 1601)
    assert health(grace_period=600).found == [FAILED]


def test_links_may_train_after_a_reset(node, health):
    node("a100", "a100").set(1, volatile_nvlinks_down=[3])
    assert health(grace_period=86400).found == [("nvlink", 1, "fail", "reset")]
    note_reset()
    assert [row["check"] for row in starting(health(grace_period=600))] == ["nvlink"]
    assert health(grace_period=600)["status"] == "warn"
    assert health(grace_period=0)["status"] == "fail"


@pytest.mark.parametrize(("mask", "found"), [(0xAA, []), (0x6A, []), (0xA9, [WAITING]), (0x9A, [FAILED])])
def test_a_driver_without_a_summary_is_judged_by_its_mask(node, health, mask, found):
    node("gb200", "gb200", driver="575").set(1, fabric_health_mask=mask)
    assert health().found == found


def test_a_site_that_turned_nvlink_off_is_not_drained_by_the_fabric(node, health):
    node("h100", "h100").set(1, fabric_status=999)
    assert health(skip_checks="nvlink").found == []


@pytest.mark.parametrize(
    ("boards", "devices", "state", "enabled", "has_run", "fails"),
    [
        (["h100"] * 2, {}, "failed", True, False, True),
        (["h100"] * 2, {}, "inactive", True, True, True),
        (["h100"] * 2, {}, "active", True, True, False),
        (["h100"] * 2, {}, "inactive", False, False, False),
        pytest.param(["a100"], {**GPU, **SWITCH}, "failed", True, False, True, id="the links never trained"),
        pytest.param(["b200"] * 2, GPU, "failed", True, True, True, id="switches behind a bridge"),
        pytest.param(["h100"] * 2, GPU, "failed", True, False, False, id="a guest whose host runs it"),
        pytest.param(["l40s"] * 2, GPU, "failed", True, False, False, id="an image that enables it everywhere"),
    ],
)
def test_a_dead_fabric_manager_fails_where_it_is_needed(
    node, health, monkeypatch, boards, devices, state, enabled, has_run, fails
):
    write_sysfs(node(*boards), devices)
    monkeypatch.setattr(systemd, "active_state", lambda _: state)
    monkeypatch.setattr(systemd, "show", lambda *_: "5000000" if has_run else "0")
    monkeypatch.setattr(systemd, "is_enabled", lambda _: enabled)
    assert health().found == ([("fabric", None, "fail", "none")] if fails else [])
