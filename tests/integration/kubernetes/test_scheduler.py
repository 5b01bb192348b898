"""Taking a node out of Kubernetes and back, judged by the API server's state."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._kubernetes import scheduler
from support.operator import FAULTS
from support.operator.actors import add_pod
from support.operator.control_plane import CLIENTS, DEPLOY, OTHER, PLUGIN, add_daemon_set
from support.operator.server import NODES, POLICIES, until

NODE = f"{NODES}/n1"
PODS = "/api/v1/namespaces/ml/pods"
BUDGETS = "/apis/policy/v1/namespaces/ml/poddisruptionbudgets"
LONG = 300


@pytest.fixture
def api(cluster):
    cluster.add_node("n1")
    return cluster.api


@pytest.fixture
def node(cluster):
    """Each task of the flow makes a new object, so each call here does too."""

    def connect(**variables):
        variables = {"kubeconfig": str(cluster.api.kubeconfig), **variables}
        return scheduler.connect(lambda name: variables.get(name[len("gpu_operator_") :]), "n1")

    return connect


def add_server(api, name, **options):
    add_pod(api, name, "n1", "ml", OTHER, labels={"app": "server"}, **options)


def add_budget(cluster, name="serving", least=1):
    cluster.api.create(BUDGETS, name, spec={"minAvailable": least, "selector": {"matchLabels": {"app": "server"}}})
    cluster.await_budgets()


def take_out(node):
    node().drain("gpufleet: test")
    assert node().wait(LONG) == []


def test_a_node_leaves_and_returns(cluster, api, node):
    add_server(api, "a-web")
    add_server(api, "model", gpu=True, volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}])
    labels = cluster.node("n1")["metadata"]["labels"]
    assert [job["name"] for job in node().jobs()] == ["ml/model", "ml/a-web"]
    assert cluster.running() == ["a-web", "model"]

    take_out(node)
    assert cluster.cordoned("n1")
    assert api.names(PODS) == []
    node().pause_clients()
    assert cluster.clients("n1") == []
    assert cluster.offer("n1") == {}

    node().resume_clients()
    node().await_offer()
    assert cluster.offer("n1") == {"nvidia.com/gpu": 2}
    assert cluster.cordoned("n1")
    assert node().resume() is None
    assert not cluster.cordoned("n1")
    assert cluster.notes("n1") == {}
    assert cluster.node("n1")["metadata"]["labels"] == labels


def test_a_budget_that_blocks_is_named_and_nothing_is_evicted(cluster, api, node):
    cluster.add_job("a-training")
    add_server(api, "model")
    add_budget(cluster)
    node().drain("gpufleet: test")
    blocked, _ = node().wait(0.5)
    assert blocked["name"] == "ml/model"
    assert "disruption budget serving needs 1 healthy pods" in blocked["note"]
    assert node().give_up() is False
    assert cluster.running() == ["a-training", "model"]
    assert not cluster.cordoned("n1")
    assert cluster.notes("n1") == {}


def test_the_drain_starts_when_the_budget_allows(cluster, api, node):
    add_server(api, "model")
    add_budget(cluster)
    node().drain("gpufleet: test")
    assert node().wait(0)
    add_pod(api, "replica", "n2", "ml", OTHER, labels={"app": "server"})
    assert node().wait(LONG) == []
    assert cluster.running() == ["replica"]


def test_a_job_outlives_two_pods_that_their_budget_cannot_both_spare(cluster, api, node):
    cluster.add_job("a-training")
    add_server(api, "model-1")
    add_server(api, "model-2")
    add_budget(cluster)
    until(lambda: api.get(f"{BUDGETS}/serving")["status"]["disruptionsAllowed"], "the second pod")
    node().drain("gpufleet: test")
    assert node().wait(1)
    assert cluster.running() == ["a-training", "model-2"]
    assert node().give_up() is True
    assert cluster.cordoned("n1")


def test_a_pod_under_two_budgets_blocks_with_the_servers_words(cluster, api, node):
    add_server(api, "model")
    add_budget(cluster, "one", 0)
    add_budget(cluster, "two", 0)
    (job,) = node().wait(0)
    assert "more than one PodDisruptionBudget" in job["note"]
    assert not cluster.cordoned("n1")


@pytest.mark.parametrize("pod", [{"owner": None}, {"owner": OTHER, "volumes": [{"name": "work", "emptyDir": {}}]}])
def test_a_pod_that_would_lose_work_needs_consent(cluster, api, node, pod):
    add_pod(api, "notebook", "n1", "ml", **pod)
    (job,) = node(drain_force="false").wait(LONG)
    assert job["stays"]
    assert "would lose work" in job["note"]
    assert not cluster.cordoned("n1")
    assert node(drain_force="yes").wait(LONG) == []
    assert api.names(PODS) == []


def test_jobs_and_bare_pods_finish_first_where_the_site_asks(cluster, api, node):
    cluster.add_job("training")
    cluster.add_job("bare", owner=None)
    add_server(api, "web")
    left = node(drain_wait_for_jobs=True).wait(0.5)
    assert [job["note"] for job in left] == ["is left to finish", "is left to finish", ""]
    assert cluster.running() == ["bare", "training", "web"]
    assert node().give_up() is True
    assert cluster.cordoned("n1")

    for name in ("training", "bare"):
        api.patch(f"{PODS}/{name}/status", {"status": {"phase": "Succeeded"}})
    assert node(drain_wait_for_jobs=True).wait(LONG) == []
    assert api.names(PODS) == ["bare", "training"]


@pytest.mark.parametrize("when", ["before", "since"])
def test_someone_elses_cordon_stays(cluster, api, node, when):
    if when == "since":
        take_out(node)
        api.patch(NODE, {"spec": {"unschedulable": None}})
    api.patch(NODE, {"spec": {"unschedulable": True}})
    take_out(node)
    assert node().resume() == "cordoned by kubectl-patch"
    assert cluster.cordoned("n1")
    assert cluster.notes("n1") == {}


def test_only_our_own_pause_is_lifted(cluster, api, node):
    theirs = {DEPLOY + "dcgm-exporter": "false", DEPLOY + "gpu-feature-discovery": "paused-for-mig-change"}
    api.patch(NODE, {"metadata": {"labels": theirs}})
    labels = cluster.node("n1")["metadata"]["labels"]
    node().pause_clients()
    node().pause_clients()
    node().resume_clients()
    assert cluster.node("n1")["metadata"]["labels"] == labels


def test_a_client_that_does_not_stop_is_named(cluster, api, node, monkeypatch):
    monkeypatch.setattr(scheduler, "CLIENT_SECONDS", 1)
    cluster.kubelets.stuck.add("nvidia-dcgm-exporter")
    with pytest.raises(GpuFleetError, match=r"pod gpu-operator/nvidia-dcgm-exporter-\w+ runs"):
        node().pause_clients()


def test_the_plugin_takes_up_a_layout_that_an_earlier_run_made(cluster, api, node):
    take_out(node)
    cluster.kubelets.devices["n1"] = lambda: {"nvidia.com/mig-7g.80gb": 1}
    node().refresh_devices()
    node().await_offer()
    assert cluster.offer("n1") == {"nvidia.com/mig-7g.80gb": 1}
    until(lambda: cluster.clients("n1") == sorted(CLIENTS), "the other clients")


def test_a_plugin_without_the_operator_is_restarted(cluster, node):
    cluster.kubelets.add_node("n1", lambda: {"nvidia.com/gpu": 2}, operator=False)
    add_daemon_set(cluster.api, "plugin", {}, {"app.kubernetes.io/name": "nvidia-device-plugin"}, "ml")
    until(lambda: cluster.offer("n1"), "the plugin")
    take_out(node)
    cluster.kubelets.devices["n1"] = lambda: {"nvidia.com/gpu": 14}
    node().refresh_devices()
    node().await_offer()
    until(lambda: cluster.offer("n1") == {"nvidia.com/gpu": 14}, "the new devices")


@pytest.mark.parametrize(
    ("found", "said"), [({}, "it offers no GPU"), ({"nvidia.com/gpu": 1}, "it offers 1 GPU devices, and had 2")]
)
def test_a_node_that_lacks_gpus_cannot_return(cluster, api, node, found, said):
    take_out(node)
    node().pause_clients()
    cluster.kubelets.devices["n1"] = lambda: found
    node().resume_clients()
    until(lambda: PLUGIN in cluster.clients("n1") and cluster.offer("n1") == found, "the plugin")
    with pytest.raises(GpuFleetError, match=said):
        node(drain_timeout=0).await_offer()
    node().quarantine(said)
    assert cluster.notes("n1")["gpufleet.nvidia/reason-v1"] == f"gpufleet: quarantined: {said}"
    assert cluster.cordoned("n1")


@pytest.mark.parametrize(
    ("status", "said"),
    [
        ({"conditions": [{"type": "Ready", "status": "Unknown"}]}, "its kubelet is not Ready"),
        ({"capacity": {"nvidia.com/gpu": "3"}}, "1 of its 3 nvidia.com/gpu are unhealthy"),
    ],
)
def test_a_node_that_its_kubelet_finds_unfit_cannot_return(api, node, status, said):
    take_out(node)
    api.patch(f"{NODE}/status", {"status": status})
    with pytest.raises(GpuFleetError, match=said):
        node(drain_timeout=0).await_offer()


def test_devices_and_claims_of_dra_count(cluster, node):
    api, slices = cluster.api, "/apis/resource.k8s.io/v1/resourceslices"
    cluster.kubelets.add_node("n1", dict, operator=False)
    pool = {"name": "n1", "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": "n1", "pool": pool, "devices": [{"name": "gpu-0"}]}
    api.create(slices, "n1", spec=spec)
    add_server(api, "a-web")
    cluster.load((FAULTS / "kubernetes-dra-pod.yml").read_text().replace("n2", "n1"))
    assert [job["name"] for job in node(drain_force=True).jobs()] == ["ml/dra", "ml/a-web"]

    node().drain("gpufleet: test")
    api.delete(f"{slices}/n1")
    with pytest.raises(GpuFleetError, match="it offers no GPU"):
        node(drain_timeout=0).await_offer()
    api.create(slices, "n1", spec=spec)
    node(drain_timeout=0).await_offer()


def test_a_wrong_name_is_not_an_empty_node(api, node):
    with pytest.raises(GpuFleetError, match=r"Did you mean n1\?"):
        node(node_name="n1x").jobs()


def test_mig_belongs_to_one_manager(cluster, api, node):
    node().check_mig()
    cluster.add_cluster_policy()
    with pytest.raises(GpuFleetError, match="The GPU Operator manages MIG on node n1"):
        node().check_mig()
    api.patch(NODE, {"metadata": {"labels": {DEPLOY + "mig-manager": "false"}}})
    node().check_mig()
    api.patch(NODE, {"metadata": {"labels": {DEPLOY + "mig-manager": "true"}}})
    api.patch(f"{POLICIES}/any", {"spec": {"migManager": {"enabled": False}}})
    node().check_mig()


def test_a_run_without_a_login_says_that_it_cannot_tell_who_manages_mig(tmp_path):
    (warning,) = scheduler.mig_owner_warnings({"gpu_operator_kubeconfig": str(tmp_path / "none")}.get, "n1")
    assert "It is not known whether the GPU Operator manages MIG" in warning
    assert "is not a file" in warning
