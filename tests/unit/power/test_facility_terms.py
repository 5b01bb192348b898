"""A reduction, a duration, and the figures that a cap reports."""

import json
import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record, systemd
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.durations import timestamp
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power import node
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power.lift import end_cap_if_over
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.zipapp import build
from support.engine import apply, refusal, roll_out
from support.power import cap, limits

POLICY = {"persistence_mode": True, "overrides": [{"gpus": 0, "power_limit": 500}]}


@pytest.fixture
def timer(monkeypatch):
    """The text of the timer, without systemd. The scenario `fleet` has the real one."""

    def install(files, units, check):
        node.UNIT_FOLDER.mkdir(exist_ok=True)
        for path, file in files.items():
            path.write_bytes(file.content) if file else path.unlink()

    node.COMMAND.write_bytes(build())
    monkeypatch.setattr(systemd, "is_running", lambda: True)
    monkeypatch.setattr(node, "install", install)
    return node.UNIT_FOLDER / node.TIMER


def test_a_reduction_is_of_each_gpus_own_limit_and_does_not_add_up(pair):
    roll_out(POLICY)
    assert cap("-20%")["watts_shed"] == 240
    assert not cap("-20%")["changed"]
    pair.reboot()
    for _ in range(2):
        reapply(NvmlOptions())
        assert limits(pair) == [400, 560]
    apply(gpus=1, power_limit=600)
    assert limits(pair) == [400, 480]
    cap("-90%")
    assert limits(pair) == [200, 200]
    cap("off")
    assert limits(pair) == [500, 600]


@pytest.mark.parametrize("limit", ["-0%", "-100%", "-20", -20, "--20%", "-%"])
def test_what_is_no_reduction_is_refused(pair, limit):
    assert "is no power cap" in str(refusal(cap, limit))


@pytest.mark.parametrize("duration", [2, "2", "0s", "-2h", "2 fortnights", "400d", True])
def test_a_bad_duration_is_refused_before_any_change(pair, duration):
    assert "such as 90m or 2h" in str(refusal(cap, "-20%", duration=duration))
    assert pair.writes() == []


@pytest.mark.parametrize("reboot", [False, True])
def test_a_cap_ends_when_its_time_is_over(pair, timer, monkeypatch, reboot):
    roll_out(POLICY)
    start = time.time()
    until = cap("-20%", duration="2h")["until"]
    assert timestamp(start + 7200) <= until <= timestamp(time.time() + 7201)
    assert f"OnCalendar={until[:10]} {until[11:19]} UTC" in timer.read_text()
    assert json.loads(pair.gpufleet("status", "--json").stdout)["power_cap_until"] == until
    assert end_cap_if_over(NvmlOptions()) is None
    assert (limits(pair), timer.exists()) == ([400, 560], True)
    later = time.time() + 7202
    monkeypatch.setattr(time, "time", lambda: later)
    if reboot:
        pair.reboot()
        reapply(NvmlOptions())
        assert limits(pair) == [500, 700]
    end_cap_if_over(NvmlOptions())
    assert (limits(pair), timer.exists()) == ([500, 700], False)
    assert [path.name for path in pair.state_dir.iterdir()] == ["policy.json"]


def test_the_timer_waits_for_a_driver_upgrade_and_for_a_lost_gpu(pair):
    cap(400)
    CAP.save({**CAP.load(), "until": 1})
    maintenance_record.save(maintenance_record.Record("maintain", phase="acting", clients_stopped=True))
    assert (pair.gpufleet("end-cap").returncode, limits(pair)) == (1, [400, 400])
    maintenance_record.save(None)
    pair.fault("lost", gpu=0)
    assert (pair.gpufleet("end-cap").returncode, limits(pair)) == (1, [400, 700])
    pair.clear_faults()
    assert (pair.gpufleet("end-cap").returncode, limits(pair)) == (0, [700, 700])


@pytest.mark.parametrize("limit", ["-20%", "off"])
def test_a_cap_without_an_end_and_a_lift_remove_the_timer(pair, timer, limit):
    cap("-20%", duration="2h")
    assert cap(limit)["until"] is None
    assert not timer.exists()


def test_a_node_that_cannot_end_the_cap_is_capped_and_says_so(pair):
    result = cap("-20%", duration="2h")
    assert "will not end by itself" in result["notes"][0]
    assert (result["until"], limits(pair)) == (None, [560, 560])


def test_the_figures_are_the_limits_and_the_measured_draw(pair):
    pair.set(0, utilization=100)  # It then draws 95% of its limit.
    pair.set(1, watts=100)
    assert cap(400)["watts"] == {"limit_before": 1400, "limit_after": 800, "draw_before": 765, "draw_after": 480}


@pytest.mark.parametrize("limit", [0.8, 80])
def test_a_cap_below_every_minimum_caps_and_asks(pair, limit):
    assert "Did you mean a percentage, such as 80%?" in str(cap(limit)["warnings"])
    assert limits(pair) == [200, 200]


@pytest.mark.parametrize(("board", "has_module"), [("gb200", True), ("h100", False)])
def test_the_module_limit_of_a_grace_board_is_reported_and_not_capped(make_host, board, has_module):
    host = make_host(board).activate()
    apply(persistence_mode=True)

    def facts():
        return json.loads(host.gpufleet("status", "--json").stdout)["gpus"][0]

    before = facts()
    cap("70%")
    after = facts()
    assert after["settings"]["power_limit"] < before["settings"]["power_limit"]
    assert after["module_power_limit"] == before["module_power_limit"]
    assert (after["module_power_limit"] or {}).get("enforced") == (2500 if has_module else None)
