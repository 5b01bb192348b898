import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.stored import remove_stored
from support.engine import apply, refusal, roll_out
from support.power import cap, limits, no_writes


@pytest.fixture
def host(make_host):
    host = make_host("a100", "a100", "t4").activate()
    apply(persistence_mode=True, overrides=[{"gpus": 1, "power_limit": 200}])
    return host


def test_a_cap_raises_nothing_above_its_request_stops_at_the_minimum_and_touches_nothing_else(host):
    before = len(host.writes())
    foreseen = cap("70%", check=True)
    assert not host.state_dir.exists()
    assert {**cap("70%"), "watts": None} == {**foreseen, "watts": None}
    assert foreseen["watts_shed"] == 160
    assert foreseen["uncapped"] == []
    assert host.column("power_limit") == [350, 200, 60]
    assert {write["call"] for write in host.writes()[before:]} == {"nvmlDeviceSetPowerManagementLimit"}
    assert not cap("70%")["changed"]
    assert cap("90%")["watts_shed"] == -103
    assert host.column("power_limit") == [450, 200, 63]


def test_every_writer_respects_it(host):
    cap(250)
    assert "power cap of 250 W is in force" in apply(gpus=0, power_limit=400)["warnings"][0]
    roll_out({"persistence_mode": True, "overrides": [{"gpus": 1, "power_limit": "max"}]})
    assert host.column("power_limit") == [250, 250, 70]
    host.reboot()
    reapply(NvmlOptions())
    assert host.column("power_limit") == [250, 250, 70]


@pytest.mark.parametrize("off", ["off", "OFF", False])
def test_off_gives_the_policys_limit_or_the_one_before_the_first_cap(host, off):
    cap("70%")
    cap("min")
    roll_out({"gpus": 0, "power_limit": 450})
    assert cap(off)["watts_shed"] == -460
    assert host.column("power_limit") == [450, 200, 70]
    assert not cap(off)["changed"]


def test_lost_and_refusing_gpus_are_listed_and_the_rest_capped(host):
    host.fault("lost", gpu=0)
    host.fault("fail", gpu=1)
    result = cap("min")
    assert [row["index"] for row in result["uncapped"]] == [0, 1]
    assert result["watts_shed"] == 10
    assert host.column("power_limit") == [500, 200, 60]


def test_a_gpu_without_persistence_does_not_count_as_capped(make_host):
    make_host("a100").activate()
    result = cap("70%")
    assert "persistence mode is off" in result["uncapped"][0]["reason"]
    assert result["watts_shed"] == 0


def test_a_node_whose_driver_is_down_is_capped_when_it_returns(host):
    host.fault("unloaded")
    assert "The cap is stored" in str(refusal(cap, "70%"))
    host.clear_faults()
    reapply(NvmlOptions())
    assert host.column("power_limit") == [350, 200, 60]
    cap("off")
    assert host.column("power_limit") == [500, 200, 70]


def test_a_lift_that_fails_can_be_repeated(host):
    cap("70%")
    host.fault("fail", gpu=0, times=1)
    assert "lift it again" in str(refusal(cap, "off"))
    cap("off")
    assert host.column("power_limit") == [500, 200, 70]


def test_damaged_files_or_a_disk_that_takes_none_do_not_stand_in_the_way(host):
    host.state_dir.mkdir()
    for name in ("policy.json", "power_cap.json"):
        (host.state_dir / name).write_text("{")
    cap(300)
    assert host.column("power_limit") == [300, 200, 70]
    (host.state_dir / "power_cap.json").unlink()
    (host.state_dir / "power_cap.json").mkdir()
    assert "the cap is not stored" in str(cap(150)["warnings"])
    assert host.column("power_limit") == [150, 150, 70]


@pytest.mark.parametrize("limit", [None, "", 0, "0%", "120%", 250000, "max", "default", True, "seventy"])
def test_what_is_no_cap_is_refused(host, limit):
    message = str(refusal(cap, limit))
    assert "is no power cap. Allowed" in message
    assert message.endswith("Nothing was changed.")
    assert not host.state_dir.exists()


def test_a_cap_file_of_a_newer_release_is_left_alone_and_the_gpus_are_still_lowered(host):
    newer = '{"version": 2, "caps": []}'
    host.state_dir.mkdir()
    (host.state_dir / "power_cap.json").write_text(newer)
    assert "has format version 2" in str(cap(300)["warnings"])
    assert host.column("power_limit") == [300, 200, 70]
    assert "has format version 2" in str(refusal(cap, "off"))
    assert (host.state_dir / "power_cap.json").read_text() == newer


def test_a_bad_duration_does_not_stand_in_the_way_of_a_lift(host):
    before = limits(host)
    cap("50%")
    cap("off", duration="soon")
    assert limits(host) == before


def test_removal_warns_of_a_cap_that_a_full_disk_left_in_the_run_folder(host):
    host.state_dir.mkdir(exist_ok=True)
    with no_writes(host.state_dir):
        cap("50%")
    assert "A power cap is in force" in remove_stored(check=True)[1][0]
