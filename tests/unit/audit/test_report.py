"""The fleet's report: odd ones out, replaced cards, verdicts and merging."""

import codecs
import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit import notes, outcome, parts, report
from support.audit import audited, clones

GONE = "GPU-0a1b2c3d-0000-1111-2222-333344445555"


@pytest.fixture
def rows(make_host):
    return clones(audited(make_host("a100", "a100"))["row"], 4)


def odd(rows):
    hosts = report.build(rows, {})["hosts"]
    return [(name, one["what"], one["index"], one["value"]) for name, row in hosts.items() for one in row["odd"]]


def summary(rows, hostvars=None):
    return "\n".join(outcome.details(report.build(rows, {}), hostvars or {}))


def verdict(built, strict=True):
    return outcome.verdict(built, outcome.parse_strict(strict))


def test_odd_driver_vbios_and_count(rows):
    assert odd(rows) == []
    rows["gpu0"]["driver_version"] = "535.1"
    rows["gpu1"]["gpus"][1]["vbios"] = "old"
    rows["gpu2"]["gpus"].pop()
    assert odd(rows) == [("gpu0", "driver", None, "535.1"), ("gpu1", "vbios", 1, "old"), ("gpu2", "gpu_count", None, 1)]


def test_an_upgrade_shows_as_a_split_and_its_hosts_are_not_odd(rows):
    old = rows["gpu0"]["driver_version"]
    rows["gpu3"]["driver_version"] = "1010.5"
    assert odd(rows) == []
    assert f"driver: {old} on 3 hosts (gpu[0-2]); 1010.5 on 1 host (gpu3)" in summary(rows)


def test_settings_that_differ_among_like_boards_are_shown(rows):
    assert "differ" not in summary(rows)
    rows["gpu1"]["gpus"][0]["settings"].update(power_limit=400, ecc=False)
    assert "power_limit: 500 W on 7 GPUs (gpu[0-3]); 400 W on 1 GPU (gpu1)" in summary(rows)
    assert [split["what"] for split in report.build(rows, {})["differences"]] == ["ecc", "power_limit"]


def test_no_policy_is_not_called_in_policy(rows):
    rows["gpu0"]["policy"] = "stored"
    built = report.build(rows, {})
    assert outcome.headline(built) == "4 hosts, 8 GPUs: 1 in policy, 3 with no policy."
    assert [(row["status"], row["has_policy"]) for row in built["hosts"].values()][:2] == [("ok", True), ("ok", False)]
    said = summary(rows, {"gpu1": {"gpu_config_persist": True, "gpu_config_polcy": {}}})
    assert "gpu1: The variable gpu_config_polcy is set, but nothing reads it. Did you mean gpu_config_policy?" in said
    assert "gpu[2-3]: To write a policy from what the GPUs have now, run gpufleet.nvidia.draft_policy." in said


def test_a_model_that_no_host_has_is_a_warning(rows):
    built = report.build(rows, {"name:*H1OO*": "gpu0", "name:*A100*": "gpu0"})
    assert (built["unmatched_models"], verdict(built)) == ([{"selector": "name:*H1OO*", "named_by": "gpu0"}], "")
    assert "name:*H1OO*, in the policy of gpu0, matches no GPU" in outcome.details(built, {})[0]


def test_other_models_are_not_peers(rows, make_host):
    assert odd({**rows, "small": audited(make_host("t4", driver="535"))["row"]}) == []


def test_even_split_has_no_odd_one(rows):
    rows["gpu0"]["driver_version"] = rows["gpu1"]["driver_version"] = "535.1"
    assert odd(rows) == []


def test_count_that_inventory_expects_is_not_odd(rows):
    rows["gpu2"]["gpus"].pop()
    rows["gpu2"]["expected_gpus"] = 1
    assert odd(rows) == []


def test_card_is_missing_only_if_no_host_has_it(rows):
    elsewhere = rows["gpu3"]["gpus"][0]
    cards = [GONE, elsewhere["uuid"], f"serial:{elsewhere['serial']}"]
    built = report.build(*report.from_results({name: {"row": row, "cards": cards} for name, row in rows.items()}))
    assert built["missing_cards"] == [{"selector": GONE, "named_by": "gpu0"}]
    assert f"missing_card: {GONE}" in verdict(built)


def test_card_that_may_be_in_a_host_outside_the_run_fails_no_strict_audit(rows):
    built = report.build(rows, {GONE: "gpu0"}, fleet=[*rows, "other"])
    assert (len(built["missing_cards"]), built["unread_hosts"], verdict(built)) == (1, 1, "")


def test_failed_tasks_become_rows():
    results = {
        "down": {"unreachable": True, "msg": "No route to host"},
        "broken": {"failed": True, "msg": "MODULE FAILURE", "module_stderr": "x" * 10**6 + "sudo: not allowed"},
        "earlier": None,
    }
    built = report.build(*report.from_results(results))
    hosts = built["hosts"]
    assert {name: row["status"] for name, row in hosts.items()} == {
        "broken": "error",
        "down": "unreachable",
        "earlier": "error",
    }
    assert hosts["broken"]["error"].endswith("sudo: not allowed")
    assert len(hosts["broken"]["error"]) < 1100
    assert built["unread_hosts"] == 3


@pytest.mark.parametrize(
    ("strict", "fails"),
    [
        *[(off, False) for off in (None, "", False, "false", "No", [])],
        *[(on, True) for on in (True, "true", "yes", "error, Drift", ["drift"])],
        ("health,odd", False),
    ],
)
def test_strict(rows, strict, fails):
    assert not verdict(report.build(rows, {}), strict)
    rows["gpu1"]["status"] = "drift"
    assert ("drift: gpu1" in verdict(report.build(rows, {}), strict)) == fails


def test_power_cap_fails_a_strict_audit_only_when_named(rows):
    rows["gpu1"]["power_cap"] = "70%"
    built = report.build(rows, {})
    assert not verdict(built)
    assert "power_cap: gpu1" in verdict(built, "power_cap")


def test_unknown_kind_of_finding_is_refused():
    with pytest.raises(GpuFleetError, match=r"'drfit'. Did you mean drift\? Allowed"):
        outcome.parse_strict("drfit")


def test_gpus_with_the_same_drift_share_a_note(make_host):
    policy = {"power_limit": 300, "overrides": [{"gpus": [3], "power_limit": "default"}]}
    row = audited(make_host(*["a100"] * 5), policy)["row"]
    (note,) = notes.notes({**row, "odd": []})
    assert (note.where, note.text, note.wanted, note.actual) == ("0-2, 4", "power_limit", "300 W", "500 W")


def test_slices_merge_into_the_report_of_one_run(rows):
    rows["gpu0"]["driver_version"] = "535.1"  # In its slice of two it is not yet odd.
    cards = {GONE: "gpu0", rows["gpu1"]["gpus"][0]["uuid"]: "gpu0"}
    artifacts = {"unrelated": 1}
    for names, named in ((("gpu0", "gpu2"), cards), (("gpu1", "gpu3"), {})):
        artifacts.update(parts.pack(report.build({name: rows[name] for name in names}, named)))
    merged = report.build(*parts.merge(parts.collect(artifacts, None), rows))
    assert {**merged, "generated": None} == {**report.build(rows, cards), "generated": None}
    assert (merged["totals"]["odd"], len(merged["missing_cards"])) == (1, 1)


def test_newest_row_wins_and_an_uncovered_host_is_an_error(rows):
    new = report.build(rows, {})
    old = {**report.build({"gpu0": {**rows["gpu0"], "status": "drift"}}, {}), "generated": "2020-01-01T00:00:00Z"}
    merged, _ = parts.merge([new, old], ["gpu0", "lost-slice"])
    assert (merged["gpu0"]["status"], merged["lost-slice"]["status"]) == ("ok", "error")


@pytest.mark.parametrize("resave", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_resaved_report_is_read(rows, tmp_path, resave):
    saved, _ = outcome.write(report.build(rows, {}), tmp_path / "a")
    saved.write_bytes(resave(saved.read_text().replace("\n", "\r\n")))
    assert parts.collect({}, str(tmp_path / "a"))[0]["hosts"].keys() == rows.keys()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "does not exist"),
        ("<html>", "is damaged"),
        ("[]", "is damaged"),
        ('{"version": 2}', "format version 2"),
        ('{"version": 1, "hosts": {"a": {"status": "ok"}}}', "is missing"),
    ],
)
def test_bad_report_is_named(tmp_path, content, said):
    if content:
        (tmp_path / "report.json").write_text(content)
    with pytest.raises(GpuFleetError, match=said) as raised:
        parts.collect({}, [tmp_path])
    assert str(tmp_path / "report.json") in str(raised.value)


@pytest.mark.parametrize(("variables", "said"), [({}, "no report to merge"), ({parts.PREFIX + "1": "abcd"}, "damaged")])
def test_absent_or_damaged_artifact_is_refused(variables, said):
    with pytest.raises(GpuFleetError, match=said):
        parts.collect(variables, "")


def test_artifacts_stay_far_below_the_event_limit_of_awx(make_host):
    rows = clones(audited(make_host(*["h100"] * 8), {"power_limit": 500})["row"], 1000)
    one_slice = report.build(dict(list(rows.items())[:250]), {})
    assert len(json.dumps(outcome.by_host(report.build(rows, {})))) < 700_000 / 5
    assert len(json.dumps([outcome.by_host(one_slice), parts.pack(one_slice)])) < 700_000 / 3
