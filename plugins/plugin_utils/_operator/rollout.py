"""Whether the operator and its DaemonSets have taken up the ClusterPolicy.

The ClusterPolicy's state names no generation, so `ready` may be about the spec before ours. Its workloads show.
"""

from __future__ import annotations

import re

from .._kubernetes.cluster import Cluster, labels_of
from .._kubernetes.gpus import UPGRADE_STATE
from .._kubernetes.trees import Tree, dig
from .manifests import CONFIGS

OPERATOR = "app.kubernetes.io/component=gpu-operator"
_DRIVERS = ("nvidia-driver", "nvidia-gpu-driver", "nvidia-vgpu-manager")
# By the start of a DaemonSet's name, the part of the spec whose version its image has.
_COMPONENTS = {
    "nvidia-driver-daemonset": "driver",
    "nvidia-container-toolkit-daemonset": "toolkit",
    "nvidia-device-plugin-daemonset": "devicePlugin",
    "gpu-feature-discovery": "gfd",
    "nvidia-mig-manager": "migManager",
    "nvidia-dcgm-exporter": "dcgmExporter",
    "nvidia-operator-validator": "validator",
}


def upgrades_drivers(spec: Tree) -> bool:
    return bool(dig(spec, "driver.upgradePolicy.autoUpgrade") and not dig(spec, "sandboxWorkloads.enabled"))


def ready_since(policy: Tree) -> str:
    """The operator turns this condition off whenever it rewrites a DaemonSet."""
    ready = [one for one in dig(policy, "status.conditions", []) if (one["type"], one["status"]) == ("Ready", "True")]
    return ready[0]["lastTransitionTime"] if ready else ""


def policy_obstacles(policy: Tree) -> list[str]:
    state = dig(policy, "status.state")
    if state == "ready":
        return []
    if not state:
        return ["the operator has not yet looked at the ClusterPolicy"]
    conditions = dig(policy, "status.conditions", [])
    said = [item["message"] for item in conditions if item["status"] == "True" and item.get("message")]
    return [f"the ClusterPolicy is {state}" + "".join(f" ({message})" for message in said)]


def operator_obstacles(cluster: Cluster, namespace: str) -> list[str]:
    """The old pod stays, and goes on reporting `ready`, for as long as the new one cannot start."""
    found = []
    for item in cluster.find("Deployment", namespace, OPERATOR):
        wanted, status = dig(item, "spec.replicas", 1), item.get("status", {})
        counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
        if not wanted:
            found.append(f"the operator's Deployment {item['metadata']['name']} is scaled to 0")
        elif status.get("observedGeneration", 0) < item["metadata"]["generation"] or counts != {wanted}:
            causes = sorted({_trouble(pod) for pod in cluster.find("Pod", namespace, OPERATOR)} - {""})
            found.append(
                f"the operator's Deployment {item['metadata']['name']} has not rolled out"
                + "".join(f" (a pod {cause})" for cause in causes)
            )
    return found


def _trouble(pod: Tree) -> str:
    for status in [*dig(pod, "status.initContainerStatuses", []), *dig(pod, "status.containerStatuses", [])]:
        if (reason := dig(status, "state.waiting.reason")) not in (None, "PodInitializing"):
            return f"is in {reason} with {status['image']}"
    return "is Pending" if dig(pod, "status.phase") == "Pending" else ""


def upgrade_obstacles(cluster: Cluster, namespace: str, nodes: dict[str, Tree]) -> list[str]:
    """One for each node whose driver upgrade is not done, with those under way first."""
    states = {name: labels_of(node).get(UPGRADE_STATE) for name, node in nodes.items()}
    waiting = [name for name, state in states.items() if state == "upgrade-required"]
    active = [name for name, state in states.items() if state and state not in ("upgrade-required", "upgrade-done")]
    found = []
    for name in active:
        pods = cluster.find("Pod", namespace, fields=f"spec.nodeName={name}")
        causes = [_trouble(pod) for pod in pods if pod["metadata"]["name"].startswith(_DRIVERS)]
        found.append(
            f"the driver upgrade of node {name} is at {states[name]}"
            + (", and the node is cordoned" if dig(nodes[name], "spec.unschedulable") else "")
            + "".join(f" (its driver pod {cause})" for cause in causes if cause)
        )
    return found + [f"node {name} waits for its driver upgrade" for name in waiting]


def operands(cluster: Cluster, namespace: str) -> list[Tree]:
    return [
        item
        for item in cluster.find("DaemonSet", namespace)
        if item["metadata"]["name"].startswith("nvidia-")
        or item["metadata"]["name"].endswith(("gpu-feature-discovery", "node-feature-discovery-worker"))
    ]


def daemon_set_obstacles(daemon_sets: list[Tree], spec: Tree) -> list[str]:
    found = []
    for item in daemon_sets:
        name, status = item["metadata"]["name"], item.get("status", {})
        wanted, updated = status.get("desiredNumberScheduled", 0), status.get("updatedNumberScheduled", 0)
        ready = min(status.get("numberAvailable", 0), wanted)
        if _has_old_config(item, spec) or (wanted and _has_old_image(item, spec)):
            found.append(f"the operator has not yet given {name} its new configuration")
        elif status.get("observedGeneration", 0) < item["metadata"]["generation"] or min(ready, updated) < wanted:
            by_hand = name.startswith(_DRIVERS) and updated < wanted and not upgrades_drivers(spec)
            found.append(
                f"{name} has {ready} of {wanted} pods ready and {updated} up to date"
                + (" (without autoUpgrade, a driver pod is replaced only when you delete it)" if by_hand else "")
            )
    return found


def _has_old_config(daemon_set: Tree, spec: Tree) -> bool:
    mounted = [dig(volume, "configMap.name", "") for volume in dig(daemon_set, "spec.template.spec.volumes", [])]
    wanted = next((dig(spec, one.path) for one in CONFIGS if daemon_set["metadata"]["name"] in one.readers), None)
    return bool(wanted and wanted not in mounted) or any(m.startswith("gpufleet-") and m != wanted for m in mounted)


def _has_old_image(daemon_set: Tree, spec: Tree) -> bool:
    name = daemon_set["metadata"]["name"]
    version = next(
        (dig(spec, f"{part}.version") for start, part in _COMPONENTS.items() if name.startswith(start)), None
    )
    if not version:
        return False
    # A driver's tag goes on with the operating system.
    tag = re.compile(rf"[:@]{re.escape(version)}(-|$)")
    return not any(tag.search(one["image"]) for one in dig(daemon_set, "spec.template.spec.containers", []))
