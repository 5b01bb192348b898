"""Kubernetes' real controllers and scheduler beside the API server. Only the kubelets are played."""

import contextlib
import threading

from support.operator import program
from support.operator.actors import REPLICA
from support.operator.server import NODES, running

DEPLOY = "nvidia.com/gpu.deploy."
PLUGIN = "nvidia-device-plugin-daemonset"
CLIENTS = {
    PLUGIN: "device-plugin",
    "gpu-feature-discovery": "gpu-feature-discovery",
    "nvidia-dcgm-exporter": "dcgm-exporter",
}
OTHER = {**REPLICA, "apiVersion": "example.org/v1", "kind": "Server"}  # No controller here takes its pods.
READY = [{"type": "Ready", "status": "True"}]


@contextlib.contextmanager
def controllers(api):
    folder = api.kubeconfig.parent
    common = [f"--kubeconfig={api.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    manager = [
        program("kube-controller-manager"),
        *common,
        "--controllers=deployment,replicaset,job,daemonset,disruption",
    ]
    with running(manager, folder), running([program("kube-scheduler"), *common], folder):
        yield


def add_daemon_set(api, name, selector, labels=None, namespace="gpu-operator"):
    labels = labels or {"app": name}
    pod = {"nodeSelector": selector, "containers": [{"name": "main", "image": "none"}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    api.create(f"/apis/apps/v1/namespaces/{namespace}/daemonsets", name, spec=spec)


class Kubelets:
    """They start and stop pods. A device plugin looks at the GPUs once, when it starts, and its offer ends with it."""

    def __init__(self, api):
        self.api = api
        self.devices = {}  # By node: a function that gives the resources which a plugin would find.
        self.stuck = set()  # The `app` labels of pods that do not end.
        self._found = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        self._thread.join()

    def add_node(self, name, devices, operator=True):
        self.devices[name] = devices
        labels = {"kubernetes.io/hostname": name}
        if operator:
            labels.update({DEPLOY + component: "true" for component in CLIENTS.values()})
        room = {"pods": "110", "cpu": "8", "memory": "8Gi"}
        status = {"conditions": READY, "capacity": room, "allocatable": room}
        self.api.create(NODES, name, metadata={"labels": labels}, status=status)
        self.api.patch(f"{NODES}/{name}", {"spec": {"taints": None}})  # The node controller would lift not-ready.

    def _run(self):
        while not self._stop.wait(0.25):
            offers = {}
            for pod in self.api.items("/api/v1/pods", fieldSelector="spec.nodeName!="):
                node, labels = pod["spec"]["nodeName"], pod["metadata"].get("labels", {})
                if self._runs(pod) and (labels.get("app") == PLUGIN or "nvidia-device-plugin" in labels.values()):
                    uid = pod["metadata"]["uid"]
                    if uid not in self._found:
                        self._found[uid] = self.devices[node]()
                    offers[node] = self._found[uid]
            for node in self.api.items(NODES):
                self._report(node, offers.get(node["metadata"]["name"], {}))

    def _runs(self, pod):
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
        if "deletionTimestamp" in pod["metadata"] and pod["metadata"].get("labels", {}).get("app") not in self.stuck:
            self.api.patch(f"{path}/status", {"status": {"phase": "Failed", "conditions": []}})
            self.api.delete(path)
            return False
        if pod["status"]["phase"] == "Pending":
            self.api.patch(f"{path}/status", {"status": {"phase": "Running", "conditions": READY}})
        return True

    def _report(self, node, offer):
        old = {name: count for name, count in node["status"]["allocatable"].items() if name.startswith("nvidia.com/")}
        new = {**dict.fromkeys(old, "0"), **{name: str(count) for name, count in offer.items()}}
        if new != old:
            self.api.patch(
                f"{NODES}/{node['metadata']['name']}/status", {"status": {"allocatable": new, "capacity": new}}
            )
