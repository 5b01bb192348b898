"""The breaker, and the limit on nodes out of service in a repair."""

import math

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._repair.result import blank
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout import breaker
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.repair import Repair

OUT = {"owner": "repair", "phase": "deferred", "since": "", "reason": "", "why": ""}
WELL = {**blank(), "driver_version": "575"}
FAULT = {**WELL, "fault": "XID 79.", "remedy": "reboot", "kinds": ["xid 79"], "driver_version": "580"}
NEW = {**FAULT, "status": "repaired", "pending": True, "needs_drain": True, "starts": True, "new": True}
UNDER_WAY = {**FAULT, "status": "repaired", "pending": True, "out_of_service": OUT}
QUARANTINED = {**FAULT, "status": "quarantined", "message": "Replace it.", "starts": True, "out_of_service": OUT}
DONE = {**FAULT, "status": "repaired", "message": "It passes."}


@pytest.fixture
def repair(start):
    def run(plans, groups=None, **settings):
        names = [f"n{number}" for number in range(1, len(plans) + 1)]
        run = start(Repair, names, groups, **settings)
        for name, plan in zip(names, plans):
            run.judge(name, "plan", plan)
        run.rehearse()
        for name in run.state()["hosts"]["waiting_for_repair"]:
            if not run.admit("repair", [name])["passed_over"]:
                run.begin(name, "repair")
                run.judge(name, "repair", DONE)
        report = run.report()
        return [row["status"] for row in run.rows.values()], report["failing"], "\n".join(report["lines"])

    return run


@pytest.mark.parametrize(
    ("value", "hosts", "allowed"),
    [(None, 4, 3), ("", 100, 20), (" 5 % ", 1000, 50), (1, 4, 1), ("Off", 4, math.inf), (False, 4, math.inf)],
)
def test_how_many_hosts_may_newly_fail(value, hosts, allowed):
    assert breaker.parse(value, hosts) == allowed


@pytest.mark.parametrize("value", ["120%", -1, 0.2, True, "many"])
def test_a_bad_breaker_is_refused(value):
    with pytest.raises(Invalid, match="Allowed: a share such as 20%"):
        breaker.parse(value, 10)


def test_the_breaker_starts_no_repair_finishes_those_under_way_and_says_what_the_failures_share(repair):
    groups = {"rack1": ["n1", "n2", "n3", "n4"], "gpu": [f"n{number}" for number in range(1, 11)]}
    statuses, failing, text = repair([*[NEW] * 4, UNDER_WAY, *[WELL] * 5], groups)
    assert statuses[:6] == [*["not_attempted"] * 4, "repaired", "ok"]
    assert failing == groups["rack1"]
    for shared in ("xid 79 (4 of the 4, and 1 of the 6", "driver 580 (4 of", "group rack1 (4 of the 4, and 0 of"):
        assert f"They share {shared}" in text
    assert "group gpu" not in text


def test_the_breaker_fails_a_run_without_consent_too(repair):
    lacking = {**NEW, "status": "needs_consent", "message": "No consent.", "pending": False}
    assert len(repair([lacking] * 4)[1]) == 4
    assert repair([lacking] * 3)[1] == []


def test_quarantined_nodes_do_not_count_for_the_breaker_and_fail_the_run(repair):
    statuses, failing, _ = repair([*[NEW] * 3, QUARANTINED, QUARANTINED], max_out_of_service=5)
    assert (statuses[:3], failing) == (["repaired"] * 3, ["n4", "n5"])


def test_the_limit_stops_a_new_drain_and_not_a_node_that_is_out(repair):
    statuses, _, text = repair([NEW, QUARANTINED, UNDER_WAY], max_out_of_service=1)
    assert statuses == ["not_attempted", "quarantined", "repaired"]
    assert "gpufleet_max_out_of_service is 1" in text


def test_check_mode_stops_at_the_breaker_and_at_the_limit_as_a_real_run_would(repair):
    assert repair([NEW] * 4, check_mode=True)[0] == ["not_attempted"] * 4
    worn = {**NEW, "status": "quarantined", "message": "It would be quarantined."}
    statuses, _, _ = repair([NEW, worn, NEW], check_mode=True, max_out_of_service=1)
    assert statuses == ["repaired", "quarantined", "not_attempted"]
