import pytest

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._maintenance.result import blank
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.examine import for_steps
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.site import Remove, Site, Slurm


class Host:
    """A host whose health has at most one finding."""

    def __init__(self, check=None, severity="fail", record=None, group_names=("gpu",), **variables):
        findings = [{"check": check, "severity": severity, "message": "It is bad."}] if check else []
        self._health = {"status": severity if check else "pass", "findings": findings, "out_of_service": record}
        self.variable = {"group_names": group_names, "groups": {"slurm_controller": ["head"]}, **variables}.get
        self.calls = []

    def connect(self):
        self.calls.append("connect")

    def health(self, options):
        self.calls.append("health")
        return self._health


@pytest.fixture
def converged(start):
    """The row of a host whose policy needs no change."""

    def row(host):
        run = start(Site, "a")
        examination = for_steps(host, "site", targeted=True)
        run.judge("a", "inventory", examination)
        run.judge("a", "plan", {**blank(), "pending": False} if examination.get("plans") else {"skipped": True})
        assert run.state()["hosts"]["to_examine"] == []
        return run.rows["a"]

    return row


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"group_names": ["genv", "slurm_node"]}, "genv and slurm_node"),
        ({"group_names": ["slurm_node"], "groups": {}}, "slurm_controller"),
        ({"gpufleet_expected_gpus": "four"}, "'four'"),
        ({"gpufleet_health": ["xid"]}, "a mapping"),
        ({"gpufleet_health_fail_on": "always"}, "Allowed: fail, warn, never"),
    ],
)
def test_a_bad_inventory_stops_the_host_before_it_is_called(converged, variables, words):
    host = Host(**variables)
    row = converged(host)
    assert row["step"] == "inventory"
    assert words in row["message"]
    assert host.calls == []


def test_a_host_with_two_schedulers_can_still_be_removed():
    host = Host(group_names=["genv", "slurm_node"])
    assert for_steps(host, "remove", targeted=True) == {}
    assert host.calls == ["connect"]


def test_a_converged_host_is_examined_once(converged):
    host = Host()
    assert converged(host)["passed"] == ["driver", "policy", "health"]
    assert host.calls == ["health"]


def test_a_host_that_the_policy_has_changed_is_examined_again(start):
    run = start(Site, "a")
    run.judge("a", "inventory", for_steps(Host("drift"), "site", targeted=True))
    run.judge("a", "plan", {**blank(), "pending": True})
    run.begin("a", "policy")
    run.judge("a", "policy", {**blank(), "status": "changed"})
    assert run.state()["hosts"]["to_examine"] == ["a"]
    run.judge("a", "health", for_steps(Host(), "site", targeted=True))
    assert run.rows["a"]["passed"] == ["driver", "policy", "health"]


@pytest.mark.parametrize(
    ("group", "variables", "status"),
    [
        ("office", {}, "no_gpu"),
        ("office", {"gpu_config_policy": {"ecc": True}}, "failed"),
        ("office", {"gpufleet_expected_gpus": 1}, "failed"),
        ("gpu", {}, "failed"),
        ("genv", {}, "failed"),
    ],
)
def test_no_driver_is_a_failure_wherever_the_inventory_speaks_of_gpus(converged, group, variables, status):
    assert converged(Host("driver", group_names=[group], **variables))["status"] == status


@pytest.mark.parametrize(("check", "step"), [("lost", "gpu_count"), ("xid", "health")])
def test_only_missing_gpus_keep_the_policy_from_a_host(converged, check, step):
    assert converged(Host(check))["step"] == step


def test_a_node_that_is_out_of_service_reaches_the_flow_with_a_lost_gpu():
    assert for_steps(Host("lost", record={"phase": "quarantined"}), "site", targeted=True)["plans"]


@pytest.mark.parametrize(
    ("fail_on", "severity", "status"), [("", "warn", "ok"), ("Warn", "warn", "failed"), ("never", "fail", "failed")]
)
def test_fail_on_can_only_make_the_health_gate_stricter(converged, fail_on, severity, status):
    assert converged(Host("xid", severity, gpufleet_health_fail_on=fail_on))["status"] == status


def test_a_host_keeps_its_first_failure_and_a_loop_gives_its_items_message(start):
    items = [{"msg": "fine"}, {"failed": True, "msg": "The second item."}]
    run = start(Site, "a")
    run.judge("a", "genv", None, {"msg": "One or more items failed", "results": items})
    run.judge("a", "slurm_hooks", None, {"msg": "later"})
    run.judge("a", "slurm_hooks", None)
    assert run.rows["a"]["message"] == "The second item."
    assert run.rows["a"]["passed"] == []


@pytest.mark.parametrize(("playbook", "hooks", "scripts"), [(Site, ["b"], ["a"]), (Slurm, ["a", "b"], [])])
def test_a_busy_slurm_node_gets_only_the_scripts_from_site_and_the_hooks_from_slurm(start, playbook, hooks, scripts):
    run = start(playbook, "ab", groups={"gpu": "ab", "slurm_node": "ab"})
    run.judge("a", "slurm_gres", {"status": "deferred", "message": "Jobs.", "node": "a", "gres": "gpu:1"})
    hosts = run.state()["hosts"]
    assert hosts["slurm_node"] == hooks
    assert hosts["nodes_needing_scripts"] == scripts


def test_one_node_acts_for_each_cluster_and_its_failure_is_the_others(start):
    hostvars = {name: {"gpu_operator_context": "two" if name == "b" else "one"} for name in "abcd"}
    run = start(Site, "abc", {"gpu": "abcd", "gpu_operator": "abcd"}, hostvars)
    passed_over = run.admit("gpu_operator", list("abc"))["passed_over"]
    assert passed_over == {"c": {"through": "a"}}
    run.judge("a", "gpu_operator", None, {"msg": "No cluster."})
    run.judge("b", "gpu_operator", None)
    run.enter("c", "gpu_operator", passed_over["c"])
    assert {name: row["status"] for name, row in run.rows.items()} == {"a": "failed", "b": "ok", "c": "failed"}
    assert {name: row["passed"] for name, row in run.rows.items()} == {"a": [], "b": ["gpu_operator"], "c": []}


def test_the_operator_stays_while_it_serves_a_node_outside_the_run(start):
    hostvars = {name: {"gpu_operator_context": "two" if name == "c" else "one"} for name in "abc"}
    run = start(Remove, "ac", {"gpu": "abc", "gpu_operator": "abc"}, hostvars)
    passed_over = run.admit("gpu_operator", ["a", "c"])["passed_over"]
    assert list(passed_over) == ["a"]
    assert "also serves b" in passed_over["a"]["message"]


def test_the_summary_names_hosts_that_have_a_role_but_are_not_in_the_group_gpu(start):
    lines = start(Site, "a", {"gpu": "a", "genv": "ac"}).lines()
    assert lines[-1] == "Left out, since they are not in the group gpu: c"
