"""One host's row, read from the simulator."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._audit.host import audit, blank_row
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy import holds
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import NODE
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import POLICY as STORED_POLICY
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from support.audit import audited

POLICY = {"persistence_mode": True, "power_limit": 300}


@pytest.fixture
def host(make_host):
    host = make_host("a100", "a100").activate()
    apply(POLICY, NvmlOptions())
    return host


def row(host, *args, **options):
    return audited(host, *args, **options)["row"]


def changes(found):
    return [(change["index"], change["setting"], change["before"], change["after"]) for change in found["changes"]]


def test_host_in_policy_is_ok(host):
    found = row(host, POLICY, expected_gpus=2)
    assert (found["status"], found["changes"], found["health"]["status"]) == ("ok", [], "pass")
    assert [gpu["uuid"] for gpu in found["gpus"]] == host.column("uuid")
    assert found.keys() == blank_row("ok").keys()


def test_drift_gives_actual_and_wanted_and_nothing_is_written(host):
    before = host.writes(), sorted(host.folder.rglob("*"))
    found = row(host, {**POLICY, "locked_gpu_clocks": "default", "overrides": [{"gpus": [1], "power_limit": 250}]})
    assert (found["status"], changes(found)) == ("drift", [(1, "power_limit", 300, 250)])
    assert (host.writes(), sorted(host.folder.rglob("*"))) == before


def test_inventory_outranks_the_stored_policy_also_in_health(host):
    STORED_POLICY.save({"policy": {"power_limit": 200}})
    found = row(host, POLICY)
    assert (found["status"], found["policy"], found["health"]["status"]) == ("ok", "inventory", "pass")
    assert found["stored_policy_differs"]


def test_other_spelling_of_the_stored_policy_does_not_differ(host):
    STORED_POLICY.save({"policy": {"persistence_mode": "yes", "power_limit": "300 W", "ecc": None}})
    assert not row(host, POLICY)["stored_policy_differs"]


@pytest.mark.parametrize("unset", [None, "", {}])
def test_stored_policy_serves_where_inventory_has_none(host, unset):
    assert row(host, unset)["policy"] is None
    STORED_POLICY.save({"policy": {"power_limit": 200}})
    found = row(host, unset)
    assert (found["policy"], changes(found)[0]) == ("stored", (0, "power_limit", 300, 200))


def test_staged_ecc_is_drift_until_the_reboot(host):
    apply({"ecc": False}, NvmlOptions())
    found = row(host, {"ecc": False})
    assert (found["status"], found["changes"], found["reboot_required"]) == ("drift", [], True)
    host.reboot()
    assert row(host, {"ecc": False})["status"] == "ok"


def test_power_cap_shows_and_is_drift_only_where_it_is_not_kept(host):
    CAP.lasting.save({"limit": "40%", "before": {}})
    assert changes(row(host, POLICY))[0] == (0, "power_limit", 300, 200)
    apply(POLICY, NvmlOptions())
    found = row(host, POLICY)
    assert (found["status"], found["power_cap"]) == ("ok", "40%")


def test_held_setting_is_listed_and_not_drift(host):
    holds.hold("job-7", host.column("uuid"), ["power_limit"], "job 7 runs")
    found = row(host, {"power_limit": 250})
    assert (found["status"], [held["reason"] for held in found["held"]]) == ("ok", ["job 7 runs"] * 2)


@pytest.mark.parametrize("on_lost", ["fail", "skip"])
def test_lost_gpu_is_an_error_that_hides_no_drift(host, on_lost):
    host.fault("lost", gpu=0)
    found = row(host, {"power_limit": 250, "on_lost": on_lost})
    assert (found["status"], found["health"]["status"]) == ("error", "fail")
    assert changes(found) == [(1, "power_limit", 300, 250)]


@pytest.mark.parametrize(
    ("policy", "said"),
    [({"power_limit": 9000}, "outside"), ({"power_limt": 300}, "Did you mean power_limit?"), ("fast", "a mapping")],
)
def test_bad_policy_is_an_error_and_the_gpus_are_still_listed(host, policy, said):
    found = row(host, policy)
    assert (found["status"], len(found["gpus"])) == ("error", 2)
    assert said in found["misses"][0]["message"]


@pytest.mark.parametrize("name", ["policy.json", "power_cap.json", "node.json"])
def test_damaged_file_is_named(host, name):
    host.state_dir.mkdir(exist_ok=True)
    (host.state_dir / name).write_text("{")
    found = row(host)
    assert found["status"] == "error"
    assert f"{name} is damaged" in (found["error"] or found["misses"][0]["message"])


def test_health_options_are_laid_over_the_stored_ones(host):
    NODE.save({"expected_gpus": 4, "health": {}})
    assert [finding["check"] for finding in row(host)["health"]["findings"]] == ["gpu_count"]
    assert row(host, expected_gpus="2")["health"]["status"] == "pass"
    assert row(host, health={"skip_checks": ["gpu_count"]})["health"]["status"] == "pass"


@pytest.mark.parametrize("options", [{"health": "strict"}, {"health": {"gpus": [7]}}, {"expected_gpus": "many"}])
def test_bad_health_options_hide_no_drift(host, options):
    found = row(host, {"power_limit": 250}, **options)
    assert (found["status"], len(found["changes"]), found["health"]["status"]) == ("error", 2, "unknown")
    assert found["error"].startswith("Health was not checked")


def test_driver_mismatch_is_an_error_even_with_no_policy(host):
    host.fault("mismatch")
    found = row(host)
    assert (found["status"], found["health"]["status"]) == ("error", "fail")
    assert "version mismatch" in found["error"]


def test_hung_driver_is_an_error(host):
    host.fault("hang", call="nvmlInit")
    found = row(host, POLICY, timeout=0.2)
    host.clear_faults()
    assert found["status"] == "error"
    assert "did not answer" in found["error"]


@pytest.mark.parametrize("fault", ["not_installed", "unloaded"])
@pytest.mark.parametrize(
    ("policy", "expected", "pci_class", "status"),
    [
        (None, None, None, "ok"),
        (None, None, "0x020000", "ok"),
        (None, None, "0x030200", "error"),
        (POLICY, None, None, "error"),
        (POLICY, 0, None, "ok"),
        (None, 8, None, "error"),
    ],
)
def test_no_driver_is_fine_only_where_no_gpu_is_due(make_host, fault, policy, expected, pci_class, status):
    host = make_host()
    host.fault(fault)
    if pci_class:
        device = host.folder / "sys/bus/pci/devices/0000:07:00.0"
        device.mkdir(parents=True)
        (device / "vendor").write_text("0x10de\n")
        (device / "class").write_text(pci_class + "\n")
    assert row(host, policy, expected)["status"] == status


def test_cards_are_the_uuids_serials_and_models_of_overrides(host):
    uuid = "GPU-0a1b2c3d-0000-1111-2222-333344445555"
    overrides = [{"gpus": [uuid.upper(), "name:*T4*", 0]}, {"gpus": "Serial: 132"}]
    assert audited(host, {"overrides": overrides})["cards"] == [uuid, "name:*T4*", "serial:132"]


@pytest.mark.parametrize("policies", [("power_limt", "power_limit"), ("power_limit", "power_limt")])
def test_a_typo_beside_a_host_policy_is_an_error_and_the_gpus_are_still_listed(host, policies):
    host.activate()
    of_group, of_host = ({name: 300} for name in policies)
    found = audit(NvmlOptions(), of_group, None, None, of_host)["row"]
    assert (found["status"], len(found["gpus"])) == ("error", 2)
    assert "Did you mean power_limit?" in found["error"]
