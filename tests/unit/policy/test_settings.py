"""Each setting, on the boards and drivers where it behaves differently."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy import holds
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.facts import gather
from gpusim.boards import BOARDS
from support.engine import apply, changed, refusal, roll_out


def facts():
    return with_nvml(NvmlOptions(), lambda nvml: gather(nvml, discover(nvml)))


@pytest.mark.parametrize(
    ("board", "setting", "desired", "key", "state"),
    [
        ("rtx3090", "power_limit", "max", "power_limit", 375),
        ("k80", "power_limit", "80%", "power_limit", 119.2),
        ("t4", "ecc", False, "ecc_pending", False),
        ("t4", "application_clocks", "max", "application_clocks", [5001, 1590]),
        ("v100", "application_clocks", {"memory": 877, "graphics": 1522}, "application_clocks", [877, 1522]),
        ("b200", "locked_gpu_clocks", 1410, "locked_gpu_clocks", [1410, 1410]),
        ("l40s", "locked_memory_clocks", "405,9001", "locked_memory_clocks", [405, 9001]),
        ("k80", "auto_boost", False, "auto_boost", False),
        ("k80", "api_restriction", {"auto_boost": "restricted"}, "restrict_auto_boost", True),
        ("h100", "api_restriction", {"application_clocks": "unrestricted"}, "restrict_application_clocks", False),
        ("l40s", "compute_mode", "Exclusive Process", "compute_mode", 3),
        ("a100", "accounting", True, "accounting", True),
    ],
)
def test_check_mode_then_apply_then_no_change(make_host, board, setting, desired, key, state):
    host = make_host(board).activate()
    policy = {"persistence_mode": True, setting: desired}
    foreseen = apply(check=True, **policy)
    assert host.writes() == []
    assert not host.run_dir.exists()
    assert apply(**policy) == foreseen
    assert changed(foreseen) == [(0, "persistence_mode"), (0, setting)]
    assert host.column(key) == [state]
    assert not apply(**policy)["changed"]


def test_persistence_goes_on_first_and_off_last(make_host):
    host = make_host("t4", "t4").activate()
    apply(power_limit=60, persistence_mode=True)
    result = apply(power_limit=65, persistence_mode=False)
    order = [write["call"].replace("nvmlDeviceSet", "")[:4] for write in host.writes()]
    assert order == ["Pers"] * 2 + ["Powe"] * 4 + ["Pers"] * 2
    assert "Persistence mode is off on GPU 0, 1, so power_limit will not last" in result["warnings"][0]


def test_reboot_is_required_until_ecc_is_current(make_host):
    host = make_host("a100").activate()
    first, second = apply(ecc=False), apply(ecc=False)
    assert first["changes"][0]["disruptive"]
    assert first["reboot_required"]
    assert not (second["changed"])
    assert second["reboot_required"]
    host.reboot()
    assert not apply(ecc=False)["reboot_required"]
    apply(ecc="default")
    back = apply(ecc=False)
    assert back["changed"]
    assert not (back["changes"][0]["disruptive"])
    assert not (back["reboot_required"])


def test_a_lock_is_always_written_and_its_record_ends_with_the_boot(make_host):
    host = make_host("h100").activate()
    policy = {"persistence_mode": True, "locked_gpu_clocks": "1200,1410"}
    apply(**policy)
    host.reload()
    assert changed(apply(**policy)) == [(0, "persistence_mode")]
    assert host.column("locked_gpu_clocks") == [[1200, 1410]]
    host.reboot()
    assert (0, "locked_gpu_clocks") in changed(apply(**policy))
    apply(locked_gpu_clocks="default")
    assert host.column("locked_gpu_clocks") == [None]


@pytest.mark.parametrize(("board", "driver"), [("rtx3090", "575"), ("t4", "580"), ("t4", "590"), ("t4", "610")])
def test_refused_or_ignored_application_clocks_point_to_locked_ones(make_host, board, driver):
    host = make_host(board, driver=driver).activate()
    if driver == "580":
        host.fault("ignore", call="SetApplicationsClocks")
    before = host.snapshot()
    policy = {"persistence_mode": True, "power_limit": "min", "application_clocks": "max"}
    message = str(refusal(apply, **policy))
    assert "use locked_gpu_clocks instead" in message
    assert f"driver {driver}." in message
    assert host.snapshot() == before
    skipped = apply(on_unsupported="skip", **policy)
    assert [row["setting"] for row in skipped["unsupported"]] == ["application_clocks"]
    assert changed(skipped) == [(0, "persistence_mode"), (0, "power_limit")]
    assert host.column("locked_gpu_clocks") == [None]


def test_an_old_driver_cannot_tell_the_default_ecc(make_host):
    host = make_host("t4", driver="470").activate()
    assert "say true or false" in str(refusal(apply, ecc="default"))
    apply(ecc=False)
    assert host.column("ecc_pending") == [False]


def test_a_cap_set_out_of_band_is_no_drift(make_host):
    host = make_host("a100").activate()
    host.set(0, out_of_band_watts=200)
    assert not apply(power_limit="default")["changed"]


def test_the_diff_is_a_short_before_and_after(make_host):
    uuid = make_host("t4").activate().column("uuid")[0]
    assert apply(persistence_mode=True, power_limit=60, ecc=True)["diff"] == {
        "before": f"GPU 0 (Tesla T4, {uuid})\n  persistence_mode: false\n  power_limit: 70\n",
        "after": f"GPU 0 (Tesla T4, {uuid})\n  persistence_mode: true\n  power_limit: 60\n",
    }


def test_a_change_against_the_stored_policy_warns(make_host):
    make_host("t4").activate()
    roll_out({"persistence_mode": True, "power_limit": 65})
    assert apply(power_limit=65, accounting=True)["warnings"] == []
    assert "will be reverted" in apply(power_limit=60)["warnings"][0]


def test_a_held_setting_is_left_alone(make_host):
    host = make_host("t4").activate()
    holds.hold("job-1", host.column("uuid"), ["application_clocks"], "job 1")
    result = apply(persistence_mode=True, application_clocks="max")
    assert changed(result) == [(0, "persistence_mode")]
    assert result["held"][0]["reason"] == "job 1"
    assert host.column("application_clocks") == [[5001, 585]]


def test_the_facts_follow_minor_numbers_that_a_mig_switch_changes(make_host):
    host = make_host("h100", "h100").activate()
    host.set(0, minor_after_mig=0)
    assert [gpu["minor"] for gpu in facts()["gpus"]] == [1, 0]
    apply(mig=True, gpus=0)
    assert [gpu["minor"] for gpu in facts()["gpus"]] == [0, 1]


@pytest.mark.parametrize("board", BOARDS)
def test_the_facts_settings_are_a_policy_that_changes_nothing(make_host, board):
    host = make_host(board, board).activate()
    gpu = facts()["gpus"][1]
    assert gpu["name"] == BOARDS[board].name
    assert gpu["minor"] == 0
    assert gpu["pci_bus_id"] == "0000:0f:00.0"
    assert gpu["limits"]["power_limit"] == dict(zip(("min", "default", "max"), BOARDS[board].watts))
    assert not apply(**gpu["settings"])["changed"]
    assert host.writes() == []
