"""Plays the operator, its operands and the kubelets, one round at a time, as their sources say that they behave.

In particular: a pod reads its ConfigMap only when it starts, the ClusterPolicy's state lags behind its spec, driver
pods are replaced only by the upgrade controller, and the MIG manager acts only when it starts or its node's label
changes. An image cannot be pulled if its tag has the word "missing".
"""

import collections
import datetime
import json

import yaml

from support.operator.server import NODES, POLICIES
from support.operator.upgrades import DriverUpgrades, cannot_pull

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
RUNS_MANAGER = "nvidia.com/gpu.deploy.mig-manager"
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
        self.lag = 0  # The rounds that pass before it looks at the ClusterPolicy again.
        self.upgrades = DriverUpgrades(api)
        self._time = datetime.datetime(2026, 1, 1)
        self._specs, self._loaded, self._seen, self._due = {}, {}, {}, set()

    def round(self):
        for pod in self.api.items("/api/v1/pods"):
            if "deletionTimestamp" in pod["metadata"]:
                self.api.delete("/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"]))
        homes = self.api.items("/apis/apps/v1/deployments", labelSelector="app.kubernetes.io/component=gpu-operator")
        running = [self._run_deployment(home) for home in homes]
        self.lag = max(0, self.lag - 1)
        for policy in self.api.items(POLICIES) if any(running) and not self.lag else []:
            self.namespace = homes[0]["metadata"]["namespace"]
            self._run_nodes(policy["spec"])
            waiting = [name for name in OPERANDS if not self._run_operand(name, policy["spec"])]
            self._set_state(policy, "notReady" if waiting else "ready")

    def _run_deployment(self, item):
        """Whether any pod of the operator runs. The old one stays until the new one is ready."""
        namespace, old = item["metadata"]["namespace"], item["status"]
        if old.get("observedGeneration") != item["metadata"]["generation"]:
            image = item["spec"]["template"]["spec"]["containers"][0]["image"]
            pod = f"/api/v1/namespaces/{namespace}/pods/gpu-operator-new"
            self.api.delete(pod)
            status = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}
            if "missing" in image:
                up = old.get("availableReplicas", 0)
                status.update(replicas=up + 1, readyReplicas=up, availableReplicas=up)
                add_pod(self.api, "gpu-operator-new", "cpu", namespace, labels=item["metadata"]["labels"])
                self.api.patch(f"{pod}/status", {"status": cannot_pull(image)})
            status["observedGeneration"] = item["metadata"]["generation"]
            path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{item['metadata']['name']}/status"
            self.api.patch(path, {"status": status})
        return old.get("availableReplicas")

    def _set_state(self, policy, state):
        if policy.get("status", {}).get("state") != state:
            self._time += datetime.timedelta(seconds=1)
            ready = {"type": "Ready", "status": str(state == "ready"), "reason": "Reconciled", "message": ""}
            conditions = [{**ready, "lastTransitionTime": f"{self._time.isoformat()}Z"}]
            status = {"state": state, "conditions": conditions}
            self.api.patch(f"{POLICIES}/{policy['metadata']['name']}/status", {"status": status})

    def _run_operand(self, name, spec):
        part = spec.get(OPERANDS[name], {})
        folder = f"/apis/apps/v1/namespaces/{self.namespace}/daemonsets"
        live, config = self.api.get(f"{folder}/{name}"), part.get("config", {}).get("name")
        if not part.get("enabled", True):
            self.api.delete(f"{folder}/{name}")
            return True
        used = {key: value for key, value in part.items() if key not in ("upgradePolicy", "serviceMonitor")}
        strategy = spec.get("mig", {}).get("strategy") if OPERANDS[name] == "devicePlugin" else None
        settings = json.dumps([used, spec["daemonsets"], strategy], sort_keys=True)
        image = f"{name}:{part.get('version', 'v1')}" + ("-ubuntu24.04" if name == DRIVER else "")
        if not live or self._specs.get(name) != settings:
            self._specs[name] = settings
            pod = {
                "containers": [{"name": "main", "image": image, "args": [settings]}],
                "volumes": [{"name": config, "configMap": {"name": config}}] if config else [],
            }
            template = {"metadata": {"labels": {"app": name}}, "spec": pod}
            if live:
                self.api.patch(f"{folder}/{name}", {"spec": {"template": template}})
            else:
                self.api.create(folder, name, spec={"selector": {"matchLabels": {"app": name}}, "template": template})
            return False
        if name == DRIVER:
            self.starts[name] = live["metadata"]["generation"]
            return self.upgrades.round(live, spec)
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
            sandbox = spec.get("sandboxWorkloads", {})
            workload = labels.get("nvidia.com/gpu.workload.config", sandbox.get("defaultWorkload"))
            if gpus and sandbox.get("enabled") and workload != "container":
                self._offer(node, {"nvidia.com/GA102GL_A10": gpus})
                continue
            if gpus and PLUGIN in self._loaded and PLUGIN not in self.broken:
                self._advertise(node, gpus, spec.get("mig", {}).get("strategy"))
            manager = spec.get("migManager", {})
            if labels.get("nvidia.com/mig.capable") != "true" or not manager.get("enabled", True):
                continue
            if LAYOUT not in labels and manager.get("config", {}).get("default") == "all-disabled":
                self._label(name, {LAYOUT: "all-disabled"})
            elif LAYOUT in labels and MANAGER in self._loaded and labels.get(RUNS_MANAGER) != "false":
                self._manage_mig(name, labels, gpus)

    def _label(self, node, labels):
        self.api.patch(f"{NODES}/{node}", {"metadata": {"labels": labels}})

    def _manage_mig(self, node, labels, gpus):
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
        files, default = self._loaded[PLUGIN]
        config = yaml.safe_load(files.get(labels.get(SHARING, default), "{}"))
        # The ClusterPolicy's strategy arrives as an environment variable, which overrules the file.
        strategy = strategy or config.get("flags", {}).get("migStrategy", "none")
        devices = collections.Counter()
        for gpu in range(gpus):
            slices = self.slices[name].get(gpu)
            for profile, count in ({None: 1} if slices is None or strategy == "none" else slices).items():
                mixed = profile and strategy == "mixed"
                devices["nvidia.com/" + ("mig-" + profile.replace("+", ".") if mixed else "gpu")] += count
        count = str(devices["nvidia.com/gpu"] if strategy == "single" else gpus)
        sharing = config.get("sharing", {})
        if "mps" in sharing and strategy == "mixed":  # The plugin refuses to start.
            self._offer(node, {})
            return
        for method in sharing.values():
            for item in method["resources"]:
                amount = devices.pop(item["name"], 0) * item["replicas"]
                devices[item["name"] + (".shared" if method.get("renameByDefault") else "")] = amount
        found = {"nvidia.com/gpu.count": count, "nvidia.com/gpu.sharing-strategy": next(iter(sharing), "none")}
        slices = self.slices[name].get(0) if strategy == "single" else None
        found["nvidia.com/gpu.product"] = "GPU" + "".join(f"-MIG-{profile}" for profile in slices or {})
        if not found.items() <= labels.items():
            self._label(name, found)
        self._offer(node, devices)

    def _offer(self, node, devices):
        name, old = node["metadata"]["name"], node["status"].get("allocatable", {})
        new = {**dict.fromkeys(old, "0"), **{resource: str(amount) for resource, amount in devices.items()}}
        if new != old:
            self.api.patch(f"{NODES}/{name}/status", {"status": {"allocatable": new}})
