"""Plays the operator, its operands and the kubelets, one round at a time, as their sources say that they behave.

In particular: a pod reads its ConfigMap only when it starts, the ClusterPolicy's state lags behind its spec, and the
MIG manager acts only when it starts or its node's label changes.
"""

import collections
import json

import yaml

from support.operator.server import NODES, POLICIES

LAYOUT, VERDICT, SHARING = "nvidia.com/mig.config", "nvidia.com/mig.config.state", "nvidia.com/device-plugin.config"
DRIVER, PLUGIN, MANAGER = "nvidia-driver-daemonset", "nvidia-device-plugin-daemonset", "nvidia-mig-manager"
OPERANDS = {
    DRIVER: "driver",
    PLUGIN: "devicePlugin",
    "gpu-feature-discovery": "devicePlugin",
    "nvidia-device-plugin-mps-control-daemon": "devicePlugin",
    MANAGER: "migManager",
    "nvidia-dcgm-exporter": "dcgmExporter",
}
A100 = {"1g.10gb", "1g.10gb+me", "2g.20gb", "3g.40gb", "7g.80gb"}
GENERATED = {
    "all-disabled": [{"devices": "all", "mig-enabled": False}],
    "all-1g.10gb": [{"devices": "all", "mig-enabled": True, "mig-devices": {"1g.10gb": 7}}],
}
DAEMON = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "any", "uid": "1"}
REPLICA = {**DAEMON, "kind": "ReplicaSet"}


def add_node(api, name, gpus=0, mig=False):
    labels = {"nvidia.com/gpu.present": "true", "nvidia.com/mig.capable": str(mig).lower()} if gpus else {}
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    api.create(NODES, name, metadata={"labels": labels, "annotations": {"test/gpus": str(gpus)}}, status=status)


def add_pod(api, name, node, namespace="default", owner=REPLICA, gpu=False, labels=None, volumes=()):
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": "1"} if gpu else {}}}
    path = f"/api/v1/namespaces/{namespace}/pods"
    metadata = {"labels": labels or {}, "ownerReferences": [owner] if owner else []}
    pod = api.create(
        path, name, metadata=metadata, spec={"nodeName": node, "containers": [container], "volumes": volumes}
    )
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    api.patch(f"{path}/{name}/status", {"status": status})
    return pod


class Operator:
    def __init__(self, api):
        self.api = api
        self.starts = collections.Counter()  # Of each DaemonSet's pods.
        self.broken = set()  # DaemonSets whose pods do not get ready.
        self.busy = set()  # Nodes on which a MIG change fails.
        self.slices = collections.defaultdict(dict)  # By node and GPU: the MIG devices, or None.
        self._specs, self._loaded, self._seen, self._due = {}, {}, {}, set()

    def round(self):
        for pod in self.api.items("/api/v1/pods"):
            if "deletionTimestamp" in pod["metadata"]:
                self.api.delete("/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"]))
        homes = self.api.items("/apis/apps/v1/deployments", labelSelector="app.kubernetes.io/component=gpu-operator")
        for policy in self.api.items(POLICIES) if homes else []:
            self.namespace = homes[0]["metadata"]["namespace"]
            self._run_nodes(policy["spec"])
            waiting = [name for name in OPERANDS if not self._run_operand(name, policy["spec"])]
            status = {"state": "notReady" if waiting else "ready"}
            if policy.get("status") != status:
                self.api.patch(f"{POLICIES}/{policy['metadata']['name']}/status", {"status": status})

    def _run_operand(self, name, spec):
        part = spec.get(OPERANDS[name], {})
        folder = f"/apis/apps/v1/namespaces/{self.namespace}/daemonsets"
        live, config = self.api.get(f"{folder}/{name}"), part.get("config", {}).get("name")
        if not part.get("enabled", True):
            self.api.delete(f"{folder}/{name}")
            return True
        settings = json.dumps([part, spec["daemonsets"]], sort_keys=True)
        if not live or self._specs.get(name) != settings:
            self._specs[name] = settings
            pod = {
                "containers": [{"name": "main", "image": "none", "args": [settings]}],
                "volumes": [{"name": config, "configMap": {"name": config}}] if config else [],
            }
            template = {"metadata": {"labels": {"app": name}}, "spec": pod}
            if live:
                self.api.patch(f"{folder}/{name}", {"spec": {"template": template}})
            else:
                self.api.create(folder, name, spec={"selector": {"matchLabels": {"app": name}}, "template": template})
            return False
        if live["status"].get("observedGeneration") != live["metadata"]["generation"]:
            mounted = self.api.get(f"/api/v1/namespaces/{self.namespace}/configmaps/{config}") if config else {}
            self._loaded[name] = (mounted or {}).get("data", {}), part.get("config", {}).get("default")
            self.starts[name] += 1
            up = int(name not in self.broken and mounted is not None)
            status = {"desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": up}
            status["observedGeneration"] = live["metadata"]["generation"]
            live = self.api.patch(f"{folder}/{name}/status", {"status": status})
        return live["status"].get("numberAvailable") == 1

    def _run_nodes(self, spec):
        for node in self.api.items(NODES):
            name, labels = node["metadata"]["name"], node["metadata"].get("labels", {})
            gpus = int(node["metadata"]["annotations"]["test/gpus"])
            if gpus and PLUGIN in self._loaded and PLUGIN not in self.broken:
                self._advertise(node, gpus, spec.get("mig", {}).get("strategy", "single"))
            if labels.get("nvidia.com/mig.capable") == "true" and MANAGER in self._loaded:
                self._manage_mig(name, labels, gpus)

    def _label(self, node, labels):
        self.api.patch(f"{NODES}/{node}", {"metadata": {"labels": labels}})

    def _manage_mig(self, node, labels, gpus):
        if LAYOUT not in labels:
            return self._label(node, {LAYOUT: "all-disabled"})
        pod = self.api.get(f"/api/v1/namespaces/{self.namespace}/pods/{MANAGER}-{node}")
        pod = pod or add_pod(self.api, f"{MANAGER}-{node}", node, self.namespace, DAEMON, labels={"app": MANAGER})
        cue = (labels[LAYOUT], self.starts[MANAGER], pod["metadata"]["uid"])
        if self._seen.get(node) != cue:
            self._seen[node] = cue
            self._due.add(node)  # For one round the old verdict stays.
        elif node in self._due and labels.get(VERDICT) != "pending":
            self._label(node, {VERDICT: "pending"})
        elif node in self._due:
            self._due.remove(node)
            self._label(node, {VERDICT: "success" if self._partition(node, labels[LAYOUT], gpus) else "failed"})
        return None

    def _partition(self, node, layout, gpus):
        text = self._loaded[MANAGER][0].get("config.yaml")
        entries = (yaml.safe_load(text)["mig-configs"] if text else GENERATED).get(layout)
        if not entries or node in self.busy or any(set(entry.get("mig-devices", {})) - A100 for entry in entries):
            return False
        for entry in entries:
            assert ("mig-devices" in entry) == entry["mig-enabled"]
            for gpu in range(gpus):
                if entry["devices"] == "all" or gpu in entry["devices"]:
                    self.slices[node][gpu] = entry.get("mig-devices")
        return True

    def _advertise(self, node, gpus, strategy):
        name, labels = node["metadata"]["name"], node["metadata"]["labels"]
        devices = collections.Counter()
        for gpu in range(gpus):
            slices = self.slices[name].get(gpu)
            for profile, count in ({None: 1} if slices is None else slices).items():
                mixed = profile and strategy == "mixed"
                devices["nvidia.com/" + ("mig-" + profile.replace("+", ".") if mixed else "gpu")] += count
        count = str(devices["nvidia.com/gpu"] if strategy == "single" else gpus)
        files, default = self._loaded[PLUGIN]
        sharing = yaml.safe_load(files.get(labels.get(SHARING, default), "{}")).get("sharing", {})
        for method in sharing.values():
            for item in method["resources"]:
                amount = devices.pop(item["name"], 0) * item["replicas"]
                devices[item["name"] + ".shared" * method.get("renameByDefault", False)] = amount
        found = {"nvidia.com/gpu.count": count, "nvidia.com/gpu.sharing-strategy": next(iter(sharing), "none")}
        slices = self.slices[name].get(0) if strategy == "single" else None
        found["nvidia.com/gpu.product"] = "GPU" + "".join(f"-MIG-{profile}" for profile in slices or {})
        if not found.items() <= labels.items():
            self._label(name, found)
        old = node["status"].get("allocatable", {})
        new = {**dict.fromkeys(old, "0"), **{resource: str(amount) for resource, amount in devices.items()}}
        if new != old:
            self.api.patch(f"{NODES}/{name}/status", {"status": {"allocatable": new}})
