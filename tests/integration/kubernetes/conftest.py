"""A control plane with the operator's GPU clients as real DaemonSets. Each test adds its own nodes."""

import pytest
import yaml

from support.operator.control_plane import CLIENTS, DEPLOY, OTHER, Kubelets, add_daemon_set, controllers
from support.operator.server import NODES, POLICIES, api_server, until

GROUPS = {
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "Job": "batch/v1",
    "PodDisruptionBudget": "policy/v1",
    "ResourceClaim": "resource.k8s.io/v1",
}
POLICY_PARTS = "daemonsets dcgm dcgmExporter devicePlugin driver gfd nodeStatusExporter operator toolkit"
PODS = "/api/v1/namespaces/ml/pods"


class Cluster:
    def __init__(self, api, kubelets):
        self.api, self.kubelets = api, kubelets

    def add_node(self, name, devices=lambda: {"nvidia.com/gpu": 2}):
        self.kubelets.add_node(name, devices)
        until(lambda: self.offer(name) and len(self.clients(name)) == len(CLIENTS), f"the clients on {name}")

    def add_job(self, name, node="n1", owner=OTHER):
        pod = {"nodeName": node, "restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
        self.api.create(PODS, name, metadata={"ownerReferences": [owner] if owner else []}, spec=pod)
        until(lambda: name in self.running(), name)

    def add_cluster_policy(self):
        self.api.add_crd("gpu-operator/v26.7.0/clusterpolicies.crd.yaml")
        spec = {part: {} for part in POLICY_PARTS.split()}
        self.api.create(POLICIES, "any", apiVersion="nvidia.com/v1", kind="ClusterPolicy", spec=spec)

    def node(self, name):
        return self.api.get(f"{NODES}/{name}")

    def cordoned(self, name):
        return self.node(name)["spec"].get("unschedulable", False)

    def notes(self, name):
        annotations = self.node(name)["metadata"].get("annotations", {})
        return {key: value for key, value in annotations.items() if key.startswith("gpufleet")}

    def offer(self, name):
        amounts = self.node(name)["status"]["allocatable"]
        return {key: int(count) for key, count in amounts.items() if key.startswith("nvidia.com/") and count != "0"}

    def clients(self, name):
        pods = self.api.items("/api/v1/namespaces/gpu-operator/pods", fieldSelector=f"spec.nodeName={name}")
        return sorted(pod["metadata"]["labels"]["app"] for pod in pods)

    def running(self, node=None):
        """The site's pods that run, and that nobody has asked to end."""
        pods = self.api.items(PODS, fieldSelector="status.phase=Running" + (f",spec.nodeName={node}" if node else ""))
        return sorted(pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"])

    def load(self, text):
        for item in yaml.safe_load_all(text):
            if item["kind"] != "Namespace":
                self.api.call("POST", path_of(item["kind"]), item)

    def await_budgets(self):
        def counted(budget):
            status = budget["status"]
            return status.get("observedGeneration") and status["currentHealthy"] == status["expectedPods"] > 0

        until(lambda: all(map(counted, self.api.items(path_of("PodDisruptionBudget")))), "the budgets")


def path_of(kind):
    return PODS if kind == "Pod" else f"/apis/{GROUPS[kind]}/namespaces/ml/{kind.lower()}s"


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("control-plane")) as api, controllers(api):
        for namespace in ("gpu-operator", "ml"):
            api.create("/api/v1/namespaces", namespace)
        for name, component in CLIENTS.items():
            add_daemon_set(api, name, {DEPLOY + component: "true"})
        yield api


@pytest.fixture
def cluster(control_plane):
    api = control_plane
    with Kubelets(api) as kubelets:
        yield Cluster(api, kubelets)
    for kind in GROUPS:
        api.call("DELETE", path_of(kind), propagationPolicy="Background")
    for path in (NODES, POLICIES, "/apis/resource.k8s.io/v1/resourceslices"):
        api.delete(path)

    def no_pods():
        left = api.items("/api/v1/pods")
        for pod in left:
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            api.patch(path, {"metadata": {"finalizers": None}})
            api.delete(path)
        return not left

    until(no_pods, "the end of the pods")
