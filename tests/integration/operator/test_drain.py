import pytest

from support.operator.actors import DAEMON, PLUGIN, add_pod
from support.operator.server import NODES, POLICIES

PODS = "/api/v1/namespaces/default/pods"
NODE = f"{NODES}/t4"


@pytest.fixture
def node(role):
    role.common["node_name"] = "t4"
    return role


def cordoned(api):
    return api.get(NODE)["spec"].get("unschedulable", False)


def test_drains_and_resumes(node, api):
    add_pod(api, "job", "t4", gpu=True, volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}])
    add_pod(api, "plugin", "t4", owner=DAEMON, labels={"app": PLUGIN})
    add_pod(api, "neighbour", "cpu")
    before = node.snapshot()
    assert node.step("drain", check=True)["changes"] == ["cordon Node t4", "evict Pod default/job"]
    assert node.snapshot() == before
    assert node.step("drain")["deferred"] is False
    assert (cordoned(api), api.names(PODS)) == (True, ["neighbour", "plugin"])

    api.patch(f"{NODE}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    assert "stays cordoned: its kubelet is not Ready" in node.step("resume", drain_timeout=1)["msg"]
    api.patch(f"{NODE}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    node.step("resume", plan={"changes": [{"setting": "mig"}]})
    node.sleep(1)
    assert (cordoned(api), api.names(PODS)) == (False, ["neighbour"])
    assert not node.step("resume")["changed"]


@pytest.mark.parametrize("when", ["before", "since"])
def test_leaves_someone_elses_cordon(node, api, when):
    if when == "since":
        node.step("drain")
        api.patch(NODE, {"spec": {"unschedulable": None}})
    api.patch(NODE, {"spec": {"unschedulable": True}})
    assert node.step("drain")["deferred"] is False
    assert not node.step("resume").get("failed")
    assert cordoned(api)
    assert list(api.get(NODE)["metadata"]["annotations"]) == ["test/gpus"]


def test_a_disruption_budget_defers_the_change(node, api):
    add_pod(api, "server", "t4", labels={"app": "server"})
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    api.create(budgets, "one", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "server"}}})
    api.patch(f"{budgets}/one/status", {"status": {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1}})
    result = node.step("drain", drain_timeout=1)
    assert result["deferred"] and "default/server is kept by its disruption budget" in result["warnings"][0]
    assert (cordoned(api), api.names(PODS)) == (True, ["server"])
    api.delete(f"{budgets}/one")
    assert node.step("drain")["deferred"] is False
    node.step("resume")
    assert not cordoned(api)


@pytest.mark.parametrize("pod", [{"owner": None}, {"volumes": [{"name": "work", "emptyDir": {}}]}])
def test_a_pod_that_would_lose_work_needs_consent(node, api, pod):
    add_pod(api, "notebook", "t4", **pod)
    result = node.step("drain", drain_force="false")
    assert result["deferred"] and "default/notebook would lose work" in result["warnings"][0]
    assert (cordoned(api), api.names(PODS)) == (False, ["notebook"])
    assert node.step("drain", drain_force=True)["deferred"] is False
    assert api.names(PODS) == []


def test_mig_belongs_to_one_manager(node, api):
    assert "Did you mean a100-1?" in node.step("check_mig", node_name="a100-1.lan")["msg"]
    assert not node.step("check_mig").get("failed")
    node(wait=False)
    assert "The GPU Operator manages MIG on node t4" in node.step("check_mig")["msg"]
    api.patch(NODE, {"metadata": {"labels": {"nvidia.com/gpu.deploy.mig-manager": "false"}}})
    assert not node.step("check_mig").get("failed")
    api.patch(f"{POLICIES}/cluster-policy", {"spec": {"migManager": {"enabled": False}}})
    assert not node.step("check_mig", node_name="a100-1").get("failed")
