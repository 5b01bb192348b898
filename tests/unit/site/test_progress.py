import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils import _site

GIVEN = {"expected_gpus": None, "health": None, "fail_on": None, "has_policy": False, "controllers": ["head"]}


def started(*groups, playbook="site", **given):
    return _site.start(playbook, {"group_names": groups or ["gpu"]}, {**GIVEN, **given})


def examined(check, severity="fail", **more):
    finding = {"check": check, "severity": severity, "message": "It is bad."}
    return {"group_names": ["gpu"], "_gpufleet_health": {"status": severity, "findings": [finding]}, **more}


@pytest.mark.parametrize(
    ("groups", "given", "words"),
    [
        (["genv", "slurm_node"], {}, "genv and slurm_node"),
        (["slurm_node"], {"controllers": []}, "slurm_controller"),
        (["gpu"], {"expected_gpus": "four"}, "'four'"),
        (["gpu"], {"health": ["xid"]}, "a mapping"),
        (["gpu"], {"fail_on": "always"}, "Allowed: fail, warn, never"),
    ],
)
def test_a_bad_inventory_stops_the_host_before_any_step(groups, given, words):
    progress = started(*groups, **given)
    assert (progress["group"], progress["row"]["step"]) == ("gpufleet_out", "inventory")
    assert words in progress["row"]["message"]


def test_a_host_with_two_schedulers_can_still_be_removed():
    assert started("genv", "slurm_node", playbook="remove")["group"] is None


@pytest.mark.parametrize(
    ("group", "given", "status"),
    [
        ("office", {}, "no_gpu"),
        ("office", {"has_policy": True}, "failed"),
        ("office", {"expected_gpus": 1}, "failed"),
        ("gpu", {}, "failed"),
        ("genv", {}, "failed"),
    ],
)
def test_no_driver_is_a_failure_wherever_the_inventory_speaks_of_gpus(group, given, status):
    assert _site.end("driver", examined("driver"), started(group, **given), None)["row"]["status"] == status


@pytest.mark.parametrize(("check", "step"), [("lost", "gpu_count"), ("xid", None)])
def test_only_missing_gpus_keep_the_policy_from_a_host(check, step):
    assert _site.end("driver", examined(check), started(), None)["row"].get("step") == step


@pytest.mark.parametrize(
    ("fail_on", "severity", "status"), [("", "warn", "ok"), ("Warn", "warn", "failed"), ("never", "fail", "failed")]
)
def test_fail_on_can_only_make_the_health_gate_stricter(fail_on, severity, status):
    assert _site.end("health", examined("xid", severity), started(fail_on=fail_on), None)["row"]["status"] == status


def test_a_pending_mode_does_not_keep_the_scheduler_from_rebooting_the_node():
    progress = started(fail_on="warn")
    _site.check_before_resume(examined("pending_modes", "warn", gpu_config_result={"reboot_required": True}), progress)
    with pytest.raises(GpuFleetError, match="stays drained"):
        _site.check_before_resume(examined("xid", "warn", gpu_config_result={"reboot_required": False}), progress)


def test_a_host_keeps_its_first_failure_and_a_loop_gives_its_items_message():
    loop = {"msg": "One or more items failed", "results": [{"msg": "fine"}, {"failed": True, "msg": "x" * 999}]}
    first = _site.failure("slurm_gres", started(), loop)
    assert first["row"]["message"] == "x" * 400
    assert _site.failure("slurm_hooks", first, {"msg": "later"}) == _site.end("slurm_hooks", {}, first, None) == first


def test_a_busy_slurm_node_is_held_back():
    progress = _site.end("slurm_gres", {"slurm_gres_result": {"status": "deferred"}}, started(), None)
    assert (progress["group"], progress["row"]["status"]) == ("gpufleet_held", "deferred")


def test_a_host_that_went_silent_spends_the_budget_and_is_reported():
    hosts = dict.fromkeys("ab", _site.end("driver", examined("xid"), started(), None))
    assert not _site.over_budget(hosts, "ab", 49)
    assert _site.over_budget(hosts, "a", 49)
    assert _site.summary(hosts, "a", ["c"])["lines"] == [
        "Done with 1 of 2 hosts.",
        "Failed at unknown: b",
        "Left out, since they are not in the group gpu: c",
    ]


def test_one_node_acts_for_each_cluster_and_its_failure_is_the_others():
    excuses = _site.operator_excuses({"a": 1, "b": 2, "c": 1, "d": 1}, "abc", removing=False)
    assert excuses == {"c": {"through": "a"}}
    hosts = {
        "a": _site.failure("gpu_operator", started(), {"msg": "No cluster."}),
        "b": _site.end("gpu_operator", {}, started(), None),
        "c": _site.end("gpu_operator", {}, started(), excuses["c"]),
    }
    rows = _site.summary(hosts, "abc", [])["hosts"]
    assert [(row["status"], row["passed"]) for row in rows.values()] == [
        ("failed", []),
        ("ok", ["gpu_operator"]),
        ("failed", []),
    ]


def test_the_operator_stays_while_it_serves_a_node_outside_the_run():
    excuses = _site.operator_excuses({"a": 1, "b": 1, "c": 2}, "ac", removing=True)
    assert list(excuses) == ["a"]
    assert "also serves b" in excuses["a"]["message"]
