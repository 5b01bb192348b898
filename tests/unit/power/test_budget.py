"""Budgets: the variable, the plan for a fleet, and a node's share."""

import random

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power import budget
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit import report
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit.notes import notes
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._power import sharing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._power.budgets import parse_budgets
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._power.plan import plan_budgets
from support.audit import audited
from support.engine import apply, refusal, roll_out
from support.power import WRITE, cap, limits, share

GROUPS = {"left": ["a", "b"], "right": ["b", "c"], "row": ["a", "b", "c"], "empty": []}


def reading(*requests, stored=None, unknown=0):
    gpus = [
        {"uuid": f"GPU-{index}", "minimum": 200_000, "request": request * 1000, "maximum": 700_000}
        for index, request in enumerate(requests)
    ]
    groups = {name: watts * 1000 for name, watts in (stored or {}).items()}
    return {"groups": groups, "gpus": gpus, "unknown": ["It is lost."] * unknown}


def shares(budgets, **readings):
    plan = plan_budgets(parse_budgets([budgets]), GROUPS, readings)
    return {name: [one / 1000 for one in host["shares"].values()] for name, host in plan["hosts"].items()}


@pytest.mark.parametrize(
    "raw", [{"r": "40kW"}, {"r": "40 KW"}, {"r": 40000}, {"r": "0.04MW"}, "r: 40kW\r\n", "\ufeff{r: 40000 W}"]
)
def test_a_budget_as_facilities_write_it(raw):
    assert parse_budgets([raw, None, raw]) == {"r": 40_000_000}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([""], "names no group"),
        (["40kW"], "Allowed: a mapping"),
        (["{r: "], "not valid YAML"),
        ([{"r": "40 kVA"}], "gives r the budget '40 kVA'"),
        ([{"r": 0}], "above 0"),
        ([{"r": "-4kW"}], "above 0"),
        ([{"r": None}], "above 0"),
        ([{"r": "4kW"}, {"r": "5kW"}], "different budgets"),
    ],
)
def test_what_is_no_budget_is_refused(values, message):
    assert message in str(refusal(parse_budgets, values))


def test_shares_are_in_proportion_between_the_minimum_and_the_request():
    assert shares({"left": 900}, a=reading(700), b=reading(500), c=reading(700)) == {"a": [525], "b": [375]}
    assert shares({"left": 600}, a=reading(700), b=reading(250)) == {"a": [400], "b": [200]}
    assert shares({"left": 9000}, a=reading(700), b=reading(250)) == {"a": [700], "b": [250]}


def test_overlapping_groups_are_all_met_also_one_that_is_only_stored():
    expected = {"a": [300], "b": [300], "c": [600]}
    assert shares({"left": 600, "right": 900}, **dict.fromkeys("abc", reading(700))) == expected
    holder = reading(700, stored={"left": 600})
    assert shares({"right": 900}, a=holder, b=holder, c=reading(700)) == expected
    assert shares({"left": "off"}, a=holder, b=holder, c=reading(700)) == {"a": [], "b": []}


def test_what_cannot_be_read_counts_at_the_maximum():
    assert shares({"row": 2300}, a=None, b=reading(500, 500), c=reading(500)) == {"a": [], "b": [300, 300], "c": [300]}
    assert shares({"left": 1300}, a=reading(700, unknown=1), b=reading(700)) == {"a": [300], "b": [300]}


@pytest.mark.parametrize(
    ("budgets", "hosts", "message"),
    [
        ({"left": 399}, "ab", "399 W for left cannot be met: the minimum limits of its 2 GPUs come to 400 W"),
        ({"lefft": "1kW"}, "ab", "a budget of 1000 W for 'lefft', and the inventory has no host in such a group"),
        ({"empty": "1kW"}, "ab", "no host in such a group"),
        ({"row": "1kW"}, "ab", "covers 2 of the 3 hosts of the group row"),
        ({"row": "off"}, "ab", "covers 2 of the 3 hosts of the group row"),
    ],
)
def test_a_budget_that_cannot_be_shared_is_refused_with_the_figures(budgets, hosts, message):
    assert message in str(refusal(shares, budgets, **dict.fromkeys(hosts, reading(700))))


def test_any_sharing_meets_every_budget_and_leaves_no_room_unused():
    rng = random.Random(0)
    for _ in range(300):
        claims = []
        for _ in range(rng.randint(1, 12)):
            minimum = rng.choice((60_000, 100_000, 200_500))
            groups = rng.sample("wxyz", rng.randint(1, 3))
            claims.append(sharing.Claim(minimum, minimum + rng.choice((0, 10_000, 333_333, 500_000)), groups))

        def total(values, name, claims=claims):
            return sum(value for value, claim in zip(values, claims) if name in claim.groups)

        minimums = [claim.minimum for claim in claims]
        budgets = {name: total(minimums, name) + rng.choice((0, rng.randrange(2_000_000))) for name in "wxyz"}
        found = sharing.share(claims, budgets)
        room = {name: budgets[name] - total(found, name) for name in budgets}
        assert min(room.values()) >= 0
        for claim, one in zip(claims, found):
            assert claim.minimum <= one <= claim.request
            # Each share is rounded down to a whole watt.
            assert one == claim.request or min(room[name] for name in claim.groups) <= 1000 * len(claims)


def test_a_node_tells_its_requests_without_cap_and_budget(pair):
    apply(gpus=1, power_limit=500)
    share(pair, [400, 400])
    cap("-50%")
    assert [gpu["request"] for gpu in budget.read(NvmlOptions())["gpus"]] == [700_000, 500_000]


def test_the_first_step_only_lowers_also_across_a_reboot(pair):
    roll_out({"persistence_mode": True})
    share(pair, [300, 500])
    assert share(pair, [500, 300], step="lower")["must_raise"]
    assert limits(pair) == [300, 300]
    pair.reboot()
    reapply(NvmlOptions())
    assert limits(pair) == [300, 300]


def test_a_share_outlasts_a_reboot_and_the_policy_and_shows_in_the_audit(pair):
    share(pair, [300, 400])
    assert not share(pair, [300, 400])["changed"]
    assert "the power budget of rack is in force" in str(roll_out({"persistence_mode": True, "power_limit": 600}))
    pair.reboot()
    reapply(NvmlOptions())
    assert limits(pair) == [300, 400]
    row = report.build(*report.from_results({"node": audited(pair)}))["hosts"]["node"]
    assert row["status"] == "ok"
    assert row["power_budget"] == {"groups": {"rack": 700}, "shares": dict(zip(pair.column("uuid"), [300, 400]))}
    assert [note.text for note in notes(row) if note.gpus == (1,)] == ["its share is 400 W of rack (700 W)"]
    assert "The power budget of rack is in force." in pair.gpufleet("status").stdout
    share(pair, [])
    assert limits(pair) == [600, 600]
    assert [path.name for path in pair.state_dir.iterdir()] == ["policy.json"]


def test_removing_a_budget_that_a_node_lacks_changes_nothing(pair):
    roll_out({"power_limit": 600})
    apply(overrides=[{"gpus": 0, "power_limit": 300}, {"gpus": 1, "power_limit": 700}])
    assert not share(pair, [])["changed"]
    assert limits(pair) == [300, 700]


@pytest.mark.parametrize(("fault", "call"), [("fail", WRITE), ("ignore", WRITE), ("lost", None)])
def test_a_lowering_that_is_not_read_back_fails(pair, fault, call):
    pair.fault(fault, gpu=0, call=call)
    assert pair.column("uuid")[0] in str(refusal(share, pair, [300, 300]))
    assert limits(pair) == [700, 300]


def test_a_gpu_without_persistence_cannot_hold_a_share(make_host):
    message = str(refusal(share, make_host("h100", "h100").activate(), [300, 300]))
    assert message.startswith("GPU 0-1: persistence mode is off")
    assert message.count("Set persistence_mode: true") == 1


def test_a_budget_of_a_newer_release_is_left_alone(pair):
    pair.state_dir.mkdir()
    (pair.state_dir / "power_budget.json").write_text('{"version": 2}')
    for watts in ([300, 300], []):
        assert "format version 2" in str(refusal(share, pair, watts))
    assert (pair.state_dir / "power_budget.json").read_text() == '{"version": 2}'
    cap(400)
    assert limits(pair) == [400, 400]


def test_removing_a_budget_that_a_capped_node_never_had_raises_nothing(make_host):
    host = make_host("h100").activate()
    roll_out({"persistence_mode": True, "power_limit": 700})
    apply(power_limit=300)
    cap("-20%")
    assert not share(host, [])["changed"]
    assert limits(host) == [240]
