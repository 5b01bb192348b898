"""What gpu_config asks of Kubernetes around a disruptive change on one node."""

from __future__ import annotations

from ...module_utils._errors import Invalid
from .changes import Changes
from .cluster import MANAGER, ApiError, Cluster, TimedOut, address, labels_of, name_of, wait_for
from .manifests import SHARING
from .nodes import RUNNING, no_such_node, read_nodes, restart_pods_on
from .settings import Settings, listed
from .trees import Tree, dig

CORDONED = "gpufleet.nvidia/cordoned-v1"


def _node(cluster: Cluster, name: str) -> Tree:
    # Not a GET, since the name is the user's text and would become part of a path.
    found = cluster.find("Node", fields=f"metadata.name={name}")
    if not found:
        raise no_such_node(name, "gpu_operator_node_name (by default the inventory name)", list(read_nodes(cluster)))
    return found[0]


def check_mig(cluster: Cluster, settings: Settings) -> None:
    labels = labels_of(_node(cluster, settings.node_name))
    left_out = "false" in (labels.get(f"nvidia.com/gpu.deploy.{part}") for part in ("mig-manager", "operands"))
    if not left_out and any(dig(item, "spec.migManager.enabled", True) for item in cluster.find("ClusterPolicy")):
        raise Invalid(
            f"The GPU Operator manages MIG on node {settings.node_name}, and would undo the policy's mig key. Move the "
            f"layout to gpu_operator_nodes.{settings.node_name}.mig, or take the node from the MIG manager with the "
            "label nvidia.com/gpu.deploy.mig-manager=false."
        )


def _workloads(cluster: Cluster, node: str) -> list[Tree]:
    return [
        pod
        for pod in cluster.find("Pod", fields=f"spec.nodeName={node},{RUNNING}")
        if "kubernetes.io/config.mirror" not in dig(pod, "metadata.annotations", {})
        and not any(owner["kind"] == "DaemonSet" for owner in dig(pod, "metadata.ownerReferences", []))
    ]


def _loses_work(pod: Tree) -> bool:
    """It has no controller to start it again, or data on the node's disk."""
    scratch = [volume["emptyDir"] for volume in dig(pod, "spec.volumes", []) if "emptyDir" in volume]
    return not dig(pod, "metadata.ownerReferences") or any(item.get("medium") != "Memory" for item in scratch)


def drain(cluster: Cluster, settings: Settings, changes: Changes) -> bool:
    """Says whether the node is empty. kubernetes.core's k8s_drain gives up at the first disruption budget."""
    name = settings.node_name
    node = _node(cluster, name)

    def protected(pods: list[Tree]) -> list[Tree]:
        return [] if settings.drain_force else list(filter(_loses_work, pods))

    pods = _workloads(cluster, name)
    if protected(pods):
        changes.warnings.append(
            f"Node {name} is not drained: {listed(map(name_of, protected(pods)))} would lose work, for lack of a "
            "controller or with data in an emptyDir. Run again later, or set gpu_operator_drain_force: true."
        )
        return False
    if not dig(node, "spec.unschedulable") and changes.note(f"cordon Node {name}"):
        cluster.patch(node, {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}})
    if changes.check_mode:
        changes.made += [f"evict Pod {name_of(pod)}" for pod in pods]
        return True

    def remaining() -> list[str]:
        pods = _workloads(cluster, name)
        return [
            f"pod {name_of(pod)} {'would lose work' if protected([pod]) else _evict(cluster, changes, pod)}"
            for pod in pods
        ]

    try:
        wait_for(f"node {name} is not empty", remaining, settings.drain_timeout)
    except TimedOut as error:
        changes.warnings.append(f"{error} It stays cordoned, and the next run goes on from here.")
        return False
    return True


def _evict(cluster: Cluster, changes: Changes, pod: Tree) -> str:
    if not dig(pod, "metadata.deletionTimestamp"):
        metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        try:
            cluster.request("POST", address(pod) + "/eviction", eviction)
            changes.note(f"evict Pod {name_of(pod)}")
        except ApiError as error:
            if error.status == 429:
                return "is kept by its disruption budget"
            if error.status != 404:
                raise
    return "has not ended"


def resume(cluster: Cluster, settings: Settings, changes: Changes, mig_changed: bool) -> None:
    name = settings.node_name

    def not_ready() -> list[str]:
        conditions = dig(_node(cluster, name), "status.conditions", [])
        ready = any(item["type"] == "Ready" and item["status"] == "True" for item in conditions)
        return [] if ready else ["its kubelet is not Ready"]

    # The device plugin looks for MIG devices only when it starts.
    for app in SHARING.readers[:2] if mig_changed else ():
        restart_pods_on(cluster, changes, name, app)
    if CORDONED not in dig(_node(cluster, name), "metadata.annotations", {}):
        return
    if not changes.check_mode:
        wait_for(f"node {name} stays cordoned", not_ready, settings.drain_timeout)
    node = _node(cluster, name)
    # Someone who has lifted our cordon and set their own owns the field now.
    ours = any(
        entry["manager"] == MANAGER and "f:unschedulable" in dig(entry, "fieldsV1.f:spec", {})
        for entry in dig(node, "metadata.managedFields", [])
    )
    if changes.note(f"uncordon Node {name}" if ours else f"forget the cordon of Node {name}"):
        spec = {"unschedulable": None} if ours else {}
        cluster.patch(node, {"metadata": {"annotations": {CORDONED: None}}, "spec": spec})
