"""The emergency path depends on nothing, and what is needed to recover is kept until the recovery is read back."""

import errno
import subprocess
import sys
from unittest import mock

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.settings.power import PowerLimit
from support.engine import apply, refusal, roll_out
from support.power import WRITE, cap, killed, limits, no_writes, persistent

HOLD_LOCK = (
    "import fcntl, sys, time; f = open(sys.argv[1], 'w'); fcntl.lockf(f, fcntl.LOCK_EX); print(); time.sleep(600)"
)


def hold_the_lock(host):
    host.run_dir.mkdir(exist_ok=True)
    assert host.start(sys.executable, "-uc", HOLD_LOCK, host.run_dir / "lock", stdout=subprocess.PIPE).stdout.readline()


def records(host):
    return sorted(path.name for folder in (host.state_dir, host.run_dir) for path in folder.glob("*power_*.json"))


def test_a_cap_lowers_without_the_lock_and_raises_only_with_it(pair):
    hold_the_lock(pair)
    assert cap(400)["watts_shed"] == 600
    assert records(pair) == ["power_cap.json"]
    assert "still holds" in str(cap(500, timeout=2)["notes"])
    assert limits(pair) == [400, 400]


def cap_arrives(at_write):
    """A cap of 300 W is stored after the writer has chosen its value, and before it writes that."""
    real, writes = PowerLimit.write, []

    def write(setting, gpu, value):
        writes.append(value)
        if len(writes) == at_write:
            CAP.save({"limit": "300 W", "before": {}, "recorded": True})
        real(setting, gpu, value)

    return mock.patch.object(PowerLimit, "write", write)


def test_a_reset_obeys_a_cap_that_came_meanwhile(make_host):
    host = persistent(make_host("a100").activate())
    apply(power_limit=400)
    with cap_arrives(at_write=1):
        apply(mig=True)
    assert limits(host) == [300]
    cap("off")
    assert limits(host) == [400]


@pytest.mark.parametrize("at_write", [1, 2, 3], ids=["write", "failing write", "undoing"])
def test_a_writer_obeys_a_cap_that_came_while_it_wrote(pair, at_write):
    pair.fault("fail", gpu=1, call=WRITE)
    with cap_arrives(at_write):
        error = refusal(apply, power_limit=600)
    assert limits(pair)[0] == 300
    assert "Nothing was changed" not in str(error)
    pair.clear_faults()
    cap("off")
    assert limits(pair) == [700, 700]


@pytest.mark.parametrize("content", ["", '{"version": 2}'])
def test_a_bad_hold_only_warns(pair, content):
    (pair.run_dir / "holds").mkdir(parents=True)
    (pair.run_dir / "holds/job.json").write_text(content)
    assert "holds/job.json" in str(cap(400)["warnings"])
    assert limits(pair) == [400, 400]
    pair.reboot()
    (pair.run_dir / "holds").mkdir(parents=True)
    (pair.run_dir / "holds/job.json").write_text(content)
    assert "holds/job.json" in str(reapply(NvmlOptions())["errors"])
    assert len([write for write in pair.writes() if WRITE in write["call"]]) == 4


def test_a_read_only_run_folder_only_warns(pair):
    with no_writes(pair.run_dir, code=errno.EROFS):
        assert "Read-only file system" in str(cap(400)["warnings"])
    assert limits(pair) == [400, 400]


@pytest.mark.parametrize("fault", ["fail", "ignore"])
def test_gpus_that_take_no_write_are_above_the_cap(pair, fault):
    pair.fault(fault, call=WRITE)
    result = cap(400)
    assert [row["above_cap"] for row in result["uncapped"]] == [True, True]
    assert (result["watts_shed"], result["watts"]["limit_after"]) == (0, 1400)


@pytest.fixture(params=["cap", "limit"])
def ampere(make_host, request):
    """At 250 W. A change of its MIG mode resets it."""
    host = persistent(make_host("a100").activate())
    cap(250) if request.param == "cap" else apply(power_limit=250)
    return host


def test_a_failed_write_after_a_mig_reset_leaves_the_limit(ampere):
    before = ampere.snapshot()
    ampere.fault("fail", call=WRITE, times=1)
    assert str(refusal(apply, mig=True)).endswith("Nothing was changed.")
    assert ampere.snapshot() == before


def test_a_limit_that_cannot_be_put_back_after_a_mig_reset_is_said_and_kept_for_the_next_run(ampere):
    ampere.fault("fail", call=WRITE)
    message = str(refusal(apply, mig=True))
    assert "power_limit could not be put back" in message
    assert "Nothing was changed" not in message
    ampere.clear_faults()
    apply(mig=True)
    assert limits(ampere) == [250]


def test_a_run_that_is_killed_after_a_mig_reset_is_finished_by_the_next(ampere):
    written = len(ampere.writes())
    assert killed(lambda: apply(mig=True), lambda _: any(WRITE in one["call"] for one in ampere.writes()[written:]))
    assert limits(ampere) == [500]
    assert apply(mig=True)["changed"]
    assert limits(ampere) == [250]
    assert not apply(mig=True)["changed"]


@pytest.mark.parametrize("damage", ["", "{", '{"version": 1, "limit": "hot", "before": {}}'])
def test_a_damaged_cap_file_can_be_lifted(pair, damage):
    apply(gpus=1, power_limit=600)
    cap(400)
    (pair.state_dir / "power_cap.json").write_text(damage)
    foreseen = cap("off", check=True)
    assert "damaged" in str(foreseen["warnings"])
    assert cap("off")["changes"] == foreseen["changes"]
    assert (limits(pair), records(pair)) == ([700, 600], [])


def test_a_lift_with_a_failed_read_fails_and_a_second_finishes(pair):
    cap(400)
    pair.fault("fail", gpu=1, call="GetPowerManagementLimit", times=1)
    assert "lift it again" in str(refusal(cap, "off"))
    assert limits(pair) == [700, 400]
    assert cap("off")["watts_shed"] == -300
    assert (limits(pair), records(pair)) == ([700, 700], [])


def test_a_lift_names_a_lost_gpu_and_a_second_finishes(pair):
    apply(power_limit=600)
    cap(400)
    pair.fault("lost", gpu=0)
    assert [row["index"] for row in cap("off")["still_capped"]] == [0]
    pair.clear_faults()
    assert cap("off")["still_capped"] == []
    assert (limits(pair), records(pair)) == ([600, 600], [])


def test_a_cap_on_a_full_disk_binds_writers_and_can_be_lifted(pair):
    apply(power_limit=600)
    with no_writes(pair.state_dir):
        assert "will not outlast a reboot" in str(cap(400)["notes"])
        apply(gpus=0, power_limit=650)
        assert limits(pair) == [400, 400]
        cap("off")
    assert (limits(pair), records(pair)) == ([650, 600], [])


def test_a_cap_that_could_be_stored_nowhere_is_reported_by_the_lift(pair):
    with no_writes(pair.state_dir, pair.run_dir):
        assert "the cap is not stored" in str(cap(400)["notes"])
    assert "GPU 0 at 400 of 700 W, GPU 1 at 400 of 700 W" in str(cap("off")["notes"])


@pytest.mark.parametrize("policy", [{}, {"power_limit": 600}])
@pytest.mark.parametrize("watts", [250, 400, 500])
def test_a_lift_gives_the_last_request(pair, policy, watts):
    roll_out(policy)
    cap(400)
    apply(gpus=0, power_limit=watts)
    cap("off")
    assert limits(pair) == [watts, policy.get("power_limit", 700)]


def test_a_lift_keeps_what_another_program_set_under_the_cap(pair):
    cap(400)
    with pair.edit() as node:
        node.gpus[0]["volatile"]["power_limit"] = 250_000
    cap("off")
    assert limits(pair) == [250, 700]


def test_a_milder_cap_raises_and_leaves_no_drift(pair):
    roll_out({"power_limit": 700})
    cap("60%")
    assert cap("80%", check=True)["watts_shed"] == cap("80%")["watts_shed"] == -280
    assert limits(pair) == [560, 560]
    assert pair.gpufleet("apply", "--check").returncode == 0


@pytest.mark.parametrize(("before", "wanted"), [("default", 1410), (1410, "default"), (1410, 1200)])
def test_a_clock_lock_that_cannot_be_recorded_is_not_changed(pair, before, wanted):
    apply(locked_gpu_clocks=before)
    locks = pair.column("locked_gpu_clocks")
    with no_writes(pair.run_dir):
        assert str(refusal(apply, locked_gpu_clocks=wanted)).endswith("Nothing was changed.")
    assert pair.column("locked_gpu_clocks") == locks
