"""Who goes when, under the failure budget, the limit on nodes out of service, and the canary."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._maintenance.result import blank
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout import limits
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.configure import Configure
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.maintain import Maintain
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.site import Site, Slurm


def result(status, phase=None, **more):
    record = phase and {"owner": "configure", "phase": phase, "since": "2026-01-01T00:00:00Z", "reason": "", "why": ""}
    return {**blank(), "status": status, "out_of_service": record, **more}


CONVERGED = result("ok", pending=False)
HARMLESS = result("changed", pending=True, needs_drain=False, idle_at=0)
DRAINS = {**HARMLESS, "needs_drain": True}
REFUSED = {"failed": True, "msg": "No such limit."}
DONE, STAYS_DRAINED, FAILS = result("changed"), result("deferred", "deferred"), result("failed", failed=True)
QUARANTINES = result("quarantined", "quarantined", failed=True)
IN_QUARANTINE = result("quarantined", "quarantined", pending=True, needs_drain=False, idle_at=0)


def take(run, step, names, results):
    """One batch, as the play of a step takes it. Gives the hosts that took the step."""
    admission = run.admit(step, names)
    taken = [name for name in names if name not in admission["passed_over"]]
    for name in taken:
        run.begin(name, step)
        outcome = results(name, name in admission["may_drain"])
        run.judge(name, step, outcome, {"msg": "It broke."} if outcome.get("failed") else None)
    return taken


def batches(run, step, results):
    taken = []
    for _ in range(2):
        state = run.state()
        names = iter(state["hosts"][f"waiting_for_{step}"])
        for size in state["serial"][f"waiting_for_{step}"]:
            taken.append("".join(take(run, step, [next(names) for _ in range(size)], results)))
    return [batch for batch in taken if batch]


@pytest.fixture
def roll_out(start):
    def rolled_out(plans, results=None, playbook=Configure, **settings):
        run = start(playbook, plans, **settings)
        for name, plan in plans.items():
            run.judge(name, "plan", plan)
        run.rehearse()
        return run, batches(run, playbook.planned_step, lambda name, may_drain: (results or {}).get(name, DONE))

    return rolled_out


def statuses(run):
    return {name: row["status"] for name, row in run.rows.items()}


def test_only_hosts_that_need_a_change_enter_the_batches(roll_out):
    run, taken = roll_out({"a": CONVERGED, "b": HARMLESS, "c": CONVERGED, "d": HARMLESS}, batch="50%")
    assert taken == ["bd"]
    assert statuses(run) == {"a": "ok", "b": "changed", "c": "ok", "d": "changed"}
    assert run.report()["failing"] == []


def test_idle_hosts_go_first_and_then_those_whose_jobs_end_soonest(roll_out):
    plans = {name: {**DRAINS, "idle_at": at} for name, at in {"a": None, "b": 900, "c": 0, "d": 500}.items()}
    assert roll_out(plans, batch=1)[1] == ["c", "d", "b", "a"]


def test_busy_nodes_stop_the_run_at_the_limit_and_fail_it(roll_out):
    run, taken = roll_out(dict.fromkeys("abcd", DRAINS), dict.fromkeys("abcd", STAYS_DRAINED), batch=1)
    assert taken == ["a", "b"]
    assert run.report()["failing"] == ["c", "d"]
    assert run.rows["c"]["status"] == "not_attempted"
    assert "gpufleet_max_out_of_service is 2, and 2 are out" in run.rows["c"]["message"]


def test_the_limit_counts_earlier_runs_and_stops_only_new_drains(roll_out):
    plans = {"a": DRAINS, "b": HARMLESS, "q": IN_QUARANTINE}
    run, taken = roll_out(plans, {"q": result("quarantined", "quarantined")}, batch=3, max_out_of_service=1)
    assert taken == ["qb"]
    assert run.report()["failing"] == ["a"]


def test_a_node_that_returns_makes_room(roll_out):
    busy = result("changed", "deferred", pending=True, needs_drain=False, idle_at=900)
    run, taken = roll_out({"a": DRAINS, "b": DRAINS, "o": busy}, batch=3, max_out_of_service=1)
    assert taken == ["o", "a", "b"]
    assert run.report()["failing"] == []


def test_batches_shrink_to_the_limit(roll_out):
    assert roll_out(dict.fromkeys("abcde", DRAINS), batch="100%", max_out_of_service="40%")[1] == ["ab", "cd", "e"]


def test_a_deferral_costs_no_other_host_its_turn(roll_out):
    run, taken = roll_out(dict.fromkeys("abcdef", DRAINS), {"a": STAYS_DRAINED}, batch=2)
    assert taken == ["ab", "c", "e", "d", "f"]
    assert run.report()["failing"] == []


@pytest.mark.parametrize(("limit", "taken"), [(None, ["a", "b", "c"]), (2, ["a", "b"])])
def test_only_a_stated_limit_binds_reboots_that_slurm_queues(roll_out, limit, taken):
    plans = {name: {**DRAINS, "queued_reboot": True} for name in "abc"}
    results = dict.fromkeys("abc", result("reboot_required", "rebooting"))
    assert roll_out(plans, results, batch=1, max_out_of_service=limit)[1] == taken


def test_a_host_that_needs_a_drain_after_all_asks_for_room_first(start):
    run, asked = start(Configure, "a"), []
    run.judge("a", "plan", HARMLESS)

    def role(name, may_drain):
        asked.append(may_drain)
        return DONE if may_drain else result("deferred", limited=True)

    batches(run, "policy", role)
    assert asked == [False, True]
    assert statuses(run) == {"a": "changed"}


def test_a_host_that_goes_silent_in_its_drain_counts_as_out_and_as_failed(start):
    run = start(Configure, "ab", batch=1, max_out_of_service=1, max_fail_percentage=50)
    for name in "ab":
        run.judge(name, "plan", DRAINS)
    run.begin("a", "policy")
    run.drop("a", "policy")
    assert list(run.admit("policy", ["b"])["passed_over"]) == ["b"]
    assert run.report()["failing"] == ["a", "b"]


@pytest.mark.parametrize("outcome", [FAILS, QUARANTINES])
def test_a_failure_or_a_new_quarantine_spends_the_budget_and_fails_the_run(roll_out, outcome):
    run, taken = roll_out(dict.fromkeys("ab", DRAINS), {"a": outcome}, batch=1)
    assert taken == ["a"]
    assert run.report()["failing"] == ["a"]
    assert run.rows["a"]["status"] == outcome["status"]
    assert "failure budget" in run.rows["b"]["message"]


def test_an_earlier_quarantine_is_listed_and_fails_nothing(roll_out):
    run, taken = roll_out({"q": IN_QUARANTINE, "a": DRAINS}, {"q": result("quarantined", "quarantined")}, batch=1)
    assert taken == ["q", "a"]
    assert run.report()["failing"] == []
    assert "Out of service: q" in run.lines()


def test_a_refused_plan_spends_the_budget_in_the_batch_that_it_would_have_had(roll_out):
    assert roll_out({"a": REFUSED, "b": HARMLESS, "c": HARMLESS}, batch=2)[1] == ["b"]


def test_one_canary_goes_first(roll_out):
    assert roll_out(dict.fromkeys("abcd", DRAINS), playbook=Maintain, batch="100%")[1] == ["a", "bcd"]


def test_a_canary_that_fails_stops_the_run_whatever_the_budget(roll_out):
    run, taken = roll_out(dict.fromkeys("abc", DRAINS), {"a": QUARANTINES}, Maintain, max_fail_percentage=100)
    assert taken == ["a"]
    assert run.report()["failing"] == ["a"]
    assert run.rows["b"]["message"] == "The canary, a, failed."


def test_a_canary_that_is_deferred_proves_nothing(roll_out):
    taken = roll_out(dict.fromkeys("abcd", DRAINS), {"a": STAYS_DRAINED}, Maintain, batch="100%")[1]
    assert taken == ["a", "b", "cd"]


@pytest.mark.parametrize("phase", ["quarantined", "deferred"])
@pytest.mark.parametrize(("has_work", "taken"), [(False, ["q", "a", "bc"]), (True, ["q", "abc"])])
def test_a_node_that_is_out_is_a_canary_only_if_it_gets_the_work(roll_out, phase, has_work, taken):
    plans = {"q": result("changed", phase, pending=True, has_work=has_work), **dict.fromkeys("abc", DRAINS)}
    run, batches = roll_out(plans, playbook=Maintain, batch="100%")
    assert batches == taken
    assert run.lines()[0].startswith(f"Maintained {3 + has_work} of 4 hosts.")


@pytest.mark.parametrize(
    ("playbook", "limit", "drained"), [(Slurm, None, []), (Slurm, 1, ["a", "b", "c"]), (Site, None, ["ab", "c"])]
)
def test_a_change_of_gres_waits_for_room_under_site_or_a_stated_limit(start, playbook, limit, drained):
    run = start(playbook, "abc", max_out_of_service=limit)

    def role(name, may_drain):
        return result("changed" if may_drain else "deferred", limited=not may_drain, node=name, gres="gpu:1")

    take(run, "slurm_gres", list("abc"), role)
    assert batches(run, "slurm_gres", role) == drained
    assert run.report()["failing"] == []
    assert set(statuses(run).values()) <= {"ok", "changed"}


@pytest.mark.parametrize(
    ("plans", "settings", "not_attempted"),
    [
        ({"q": IN_QUARANTINE, "a": DRAINS, "b": HARMLESS}, {"max_out_of_service": 1}, ["a"]),
        ({"r": {**IN_QUARANTINE, "status": "changed"}, "a": DRAINS, "b": DRAINS}, {"max_out_of_service": 1}, []),
        ({"x": REFUSED, "a": HARMLESS}, {"batch": 1}, ["a"]),
    ],
    ids=["no room", "a return makes room", "budget"],
)
def test_check_mode_stops_where_a_real_run_would(roll_out, plans, settings, not_attempted):
    checked, taken = roll_out(plans, check_mode=True, **settings)
    real, _ = roll_out(plans, {"q": result("quarantined", "quarantined")}, **settings)
    assert taken == []
    assert checked.with_status("not_attempted") == real.with_status("not_attempted") == not_attempted
    assert checked.report()["failing"] == real.report()["failing"]
    assert all(checked.rows[name]["out_of_service"] == plan.get("out_of_service") for name, plan in plans.items())


@pytest.mark.parametrize("check_mode", [False, True])
def test_the_summary_names_the_canary(roll_out, check_mode):
    plans = {"busy": {**DRAINS, "idle_at": 900}, "idle": DRAINS}
    assert "Canary: idle" in roll_out(plans, playbook=Maintain, check_mode=check_mode)[0].lines()


def test_check_mode_promises_no_drain_where_there_is_no_scheduler(roll_out):
    lines = roll_out({"a": {**DRAINS, "drained": True}}, check_mode=True)[0].lines()
    assert [line for line in lines if "drain" in line] == ["Would go on without a drain: a"]


def test_check_mode_tells_of_drains_reboots_and_jobs_without_batches(roll_out):
    plan = {**DRAINS, "drained": True, "rebooted": True, "scheduler": "slurm", "changes": [{"setting": "ecc"}]}
    busy = {**plan, "jobs": [{"name": "17", "ends": 86400, "note": ""}]}
    run, taken = roll_out({"gpu1": plan, "gpu2": busy, "gpu3": CONVERGED}, check_mode=True)
    assert taken == []
    assert run.lines() == [
        "Check mode: nothing was changed. A real run would end like this.",
        "Configured 3 of 3 hosts. Settings changed: 2. Reboots: 2.",
        "Would change ecc: gpu[1-2]",
        "Would drain: gpu[1-2]",
        "Would reboot: gpu[1-2]",
        "Jobs or pods in the way: gpu2",
        "    17 until 1970-01-02 00:00 UTC",
        "Hosts that may be out of service at once: 2. Out now: 0.",
    ]


@pytest.mark.parametrize(
    ("hosts", "batch", "limit"), [(7, None, 2), (1000, 1, 100), (1000, [1, "25%"], 250), (30, "100%", 30), (9, -1, 9)]
)
def test_the_default_limit_is_the_largest_of_a_tenth_the_largest_batch_and_two(hosts, batch, limit):
    assert limits.default_limit(hosts, limits.parse_batch(batch, hosts)) == limit


@pytest.mark.parametrize(("value", "limit"), [("", None), (0, 0), ("0%", 0), ("3", 3), (" 25 % ", 5), ("1%", 1)])
def test_a_limit_is_a_count_or_a_share(value, limit):
    assert limits.parse_limit(value, 20) == limit


@pytest.mark.parametrize(("value", "sizes"), [("", [2]), (None, [2]), (0, [20]), ("0", [20]), (["1", "50%"], [1, 10])])
def test_a_batch_takes_the_forms_of_serial(value, sizes):
    assert limits.parse_batch(value, 20) == sizes


@pytest.mark.parametrize("value", ["many", -2, 1.5, True])
@pytest.mark.parametrize("name", ["batch", "max_out_of_service"])
def test_a_bad_batch_or_limit_is_refused_by_name(start, name, value):
    with pytest.raises(Invalid, match=f"gpufleet_{name} is"):
        start(Configure, "a", **{name: value})
