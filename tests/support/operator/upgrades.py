"""Plays the driver's DaemonSet, which updates on delete, and the operator's upgrade controller."""

from support.operator.server import NODES

STATE = "nvidia.com/gpu-driver-upgrade-state"
STEPS = ["upgrade-required", "cordon-required", "pod-restart-required", "uncordon-required", "upgrade-done"]


def cannot_pull(image):
    container = {"name": "main", "image": image, "imageID": "", "ready": False, "restartCount": 0}
    return {
        "phase": "Pending",
        "containerStatuses": [{**container, "state": {"waiting": {"reason": "ImagePullBackOff"}}}],
    }


class DriverUpgrades:
    """One node at a time, and one step in each round."""

    def __init__(self, api):
        self.api = api
        self.pods = {}  # By node: the container that its driver pod was made from.

    def image(self, node):
        return self.pods[node]["image"]

    def round(self, daemon_set, spec):
        """Whether the operator calls the DaemonSet ready: every pod runs, and is up to date."""
        (wanted,) = daemon_set["spec"]["template"]["spec"]["containers"]
        namespace = daemon_set["metadata"]["namespace"]
        nodes = [node["metadata"] for node in self.api.items(NODES, labelSelector="nvidia.com/gpu.present=true")]
        states = {node["name"]: node["labels"].get(STATE) for node in nodes}
        self.pods = {name: self.pods.get(name, wanted) for name in states}
        automatic = spec["driver"].get("upgradePolicy", {}).get("autoUpgrade")
        automatic = automatic and not spec.get("sandboxWorkloads", {}).get("enabled")
        for name, state in states.items():
            states[name] = self._next(name, states, wanted, namespace) if automatic else None
            if states[name] != state:
                self.api.patch(f"{NODES}/{name}", {"metadata": {"labels": {STATE: states[name]}}})
        counts = {
            "desiredNumberScheduled": len(states),
            "updatedNumberScheduled": sum(pod == wanted for pod in self.pods.values()),
            "numberAvailable": sum("missing" not in pod["image"] for pod in self.pods.values()),
        }
        status = {**counts, "observedGeneration": daemon_set["metadata"]["generation"]}
        if any(daemon_set["status"].get(key, 0) != value for key, value in status.items()):
            path = f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{daemon_set['metadata']['name']}/status"
            self.api.patch(path, {"status": status})
        return len(set(counts.values())) == 1

    def _next(self, name, states, wanted, namespace):
        state = states[name]
        if state in (None, "upgrade-done"):
            return "upgrade-done" if self.pods[name] == wanted else "upgrade-required"
        if state == "upgrade-required" and set(states.values()) & set(STEPS[1:-1]):
            return state
        if state in ("cordon-required", "uncordon-required"):
            self.api.patch(f"{NODES}/{name}", {"spec": {"unschedulable": state == "cordon-required"}})
        if state == "pod-restart-required":
            if self.pods[name] != wanted:
                self._replace_pod(name, wanted, namespace)
            if "missing" in wanted["image"]:
                return state
        return STEPS[STEPS.index(state) + 1]

    def _replace_pod(self, node, container, namespace):
        self.pods[node] = container
        pods, name = f"/api/v1/namespaces/{namespace}/pods", f"nvidia-driver-daemonset-{node}"
        self.api.delete(f"{pods}/{name}")
        self.api.create(pods, name, spec={"nodeName": node, "containers": [container]})
        status = cannot_pull(container["image"]) if "missing" in container["image"] else {"phase": "Running"}
        self.api.patch(f"{pods}/{name}/status", {"status": status})
