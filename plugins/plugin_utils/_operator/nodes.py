"""The node labels that choose a sharing profile and a MIG layout."""

from __future__ import annotations

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.values import did_you_mean, listed
from .._kubernetes.cluster import Cluster, labels_of, name_of
from .._kubernetes.gpus import RUNNING, GpuUse
from .._kubernetes.scheduler import no_such_node
from .._kubernetes.trees import Tree, dig
from . import mig
from .changes import Changes
from .desired import MIG_LABEL, SHARING_LABEL, DesiredState

MIG_STATE = "nvidia.com/mig.config.state"
# The keys of the labels that the role has set on a node, so that it removes no others.
OWNED = "gpufleet.nvidia/labels-v1"


def read_nodes(cluster: Cluster) -> dict[str, Tree]:
    return {node["metadata"]["name"]: node for node in cluster.find("Node")}


def owned(node: Tree) -> list[str]:
    return dig(node, "metadata.annotations", {}).get(OWNED, "").split()


def wanted_labels(desired: DesiredState, nodes: dict[str, Tree]) -> dict[str, dict[str, str]]:
    """Each node's labels after the run. A layout that is no longer given stays: without it MIG would be turned off."""
    for name in desired.labels:
        if name not in nodes:
            raise no_such_node(name, "gpu_operator_nodes", list(nodes))
    wanted = {}
    for name, node in nodes.items():
        kept = dict(labels_of(node))
        if SHARING_LABEL in owned(node):
            kept.pop(SHARING_LABEL, None)
        wanted[name] = {**kept, **desired.labels.get(name, {})}
    return wanted


def check_labels(all_labels: dict[str, dict[str, str]], label: str, defined: list[str], key: str) -> None:
    for node, labels in all_labels.items():
        name = labels.get(label)
        if name and name not in defined:
            raise Invalid(
                f"Node {node} would have the label {label}={name}, which the configuration does not define."
                f"{did_you_mean(name, defined)} Defined: {listed(sorted(defined))}. "
                f"Define it, or set gpu_operator_nodes.{node}.{key}."
            )


def set_label(cluster: Cluster, changes: Changes, node: Tree, label: str, value: str | None) -> None:
    old = labels_of(node).get(label)
    if old == value:
        return
    labels: Tree = {label: value}
    if label == MIG_LABEL:
        labels[MIG_STATE] = None  # In the same write, so that any verdict seen later is about the new layout.
    keys = sorted({*owned(node), label} if value else set(owned(node)) - {label})
    if changes.note(f"label Node {name_of(node)}", old and {label: old}, value and {label: value}):
        node.update(
            cluster.patch(node, {"metadata": {"labels": labels, "annotations": {OWNED: " ".join(keys) or None}}})
        )


def gpu_pods(cluster: Cluster, nodes: set[str], operator_namespace: str) -> list[str]:
    """The pods that hold a GPU on any of these nodes, except the operator's own validators."""
    use = GpuUse(cluster)
    return [
        name_of(pod)
        for pod in (cluster.find("Pod", fields=RUNNING) if nodes else [])
        if dig(pod, "spec.nodeName") in nodes
        and not (pod["metadata"]["namespace"] == operator_namespace and "validator" in pod["metadata"]["name"])
        and use.holds_gpu(pod)
    ]


def restart_pods_on(cluster: Cluster, changes: Changes, node: str, app: str, namespace: str = "") -> None:
    for pod in cluster.find("Pod", namespace, labels=f"app={app}", fields=f"spec.nodeName={node}"):
        if changes.note(f"restart Pod {name_of(pod)}"):
            cluster.delete(pod)


def needs_manager(labels: dict[str, str]) -> bool:
    """A node whose boards have no MIG runs no manager, and is as `all-disabled` wants it."""
    return MIG_LABEL in labels and (
        labels[MIG_LABEL] != mig.DISABLED or labels.get("nvidia.com/mig.capable") != "false"
    )


def mig_failure(nodes: dict[str, dict[str, str]], namespace: str) -> GpuFleetError:
    failed = listed(f"{name} (layout {labels[MIG_LABEL]})" for name, labels in nodes.items())
    return GpuFleetError(
        f"The MIG manager reports failed on {failed}. Usual causes: a GPU is in use, the board lacks a profile, or the "
        f"mode change needs a reboot. See kubectl logs -n {namespace} -l app=nvidia-mig-manager. "
        "The next run tries again."
    )
