"""The GPUs that a node offers, and the pods that hold one: through a device plugin, or a DRA claim."""

from __future__ import annotations

from functools import cached_property

from .cluster import ApiError, Cluster, labels_of, name_of
from .trees import Tree, dig

DEPLOY = "nvidia.com/gpu.deploy."  # With a component's name, the label that lets its pod run on a node.
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
RUNNING = "status.phase!=Succeeded,status.phase!=Failed"
DRA_DRIVER = "gpu.nvidia.com"
_WORKLOAD_KINDS = ("container", "vm-passthrough", "vm-vgpu")


def amounts(node: Tree, field: str = "allocatable") -> dict[str, int]:
    """The node's GPU resources. The kubelet keeps the name of one that has gone, with 0."""
    # GPUs for virtual machines are named after their model. Elsewhere such a name is a network card's.
    for_machines = any(DEPLOY + name in labels_of(node) for name in ("sandbox-device-plugin", "vfio-manager"))
    prefixes = ("nvidia.com/",) if for_machines else ("nvidia.com/gpu", "nvidia.com/mig-")
    return {name: count for name, count in nvidia_resources(node, field).items() if name.startswith(prefixes)}


def nvidia_resources(node: Tree, field: str = "allocatable") -> dict[str, int]:
    return {
        name: int(text[:-1]) * 1000 if text.endswith("k") else int(text)
        for name, text in dig(node, f"status.{field}", {}).items()
        if name.startswith("nvidia.com/")
    }


def _find_dra(cluster: Cluster, plural: str, fields: str = "") -> list[Tree]:
    """Kubernetes 1.32 and 1.33 serve only beta versions of DRA, and a cluster may serve none."""
    version = dig(cluster.read("/apis/resource.k8s.io"), "preferredVersion.groupVersion")
    return cluster.items(f"/apis/{version}/{plural}", fields=fields) if version else []


def dra_devices(cluster: Cluster, node: str) -> int:
    try:
        slices = _find_dra(cluster, "resourceslices", f"spec.nodeName={node},spec.driver={DRA_DRIVER}")
    except ApiError as error:
        if error.status != 403:
            raise
        return 0  # A login that is made for draining a cluster without DRA need not have this right.
    return sum(len(dig(item, "spec.devices", [])) for item in slices)


class GpuUse:
    """Tells which pods hold a GPU. It reads the cluster's claims once, and only if a pod has one."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def holds_gpu(self, pod: Tree) -> bool:
        containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
        limits = [item for container in containers for item in dig(container, "resources.limits", {}).items()]
        if any(resource.startswith("nvidia.com/") and count != "0" for resource, count in limits):
            return True
        # The name of a claim that was made from a template is in the status.
        uses = [*dig(pod, "spec.resourceClaims", []), *dig(pod, "status.resourceClaimStatuses", [])]
        names = [
            f"{pod['metadata']['namespace']}/{use['resourceClaimName']}" for use in uses if "resourceClaimName" in use
        ]
        return any(name in self._gpu_claims for name in names)

    @cached_property
    def _gpu_claims(self) -> set[str]:
        return {name_of(claim) for claim in _find_dra(self._cluster, "resourceclaims") if _claims_gpu(claim)}


def _claims_gpu(claim: Tree) -> bool:
    """Admin access, as a monitor has it, takes no device."""
    if results := dig(claim, "status.allocation.devices.results"):
        return any(item["driver"] == DRA_DRIVER and not item.get("adminAccess") for item in results)
    return any(
        option.get("deviceClassName", "").endswith((DRA_DRIVER, "mig.nvidia.com")) and not option.get("adminAccess")
        for request in dig(claim, "spec.devices.requests", [])
        for option in request.get("firstAvailable") or [request.get("exactly", request)]
    )


def workload_kind(spec: Tree, labels: dict[str, str]) -> str:
    """What a ClusterPolicy gives a node's GPUs to: container, vm-passthrough or vm-vgpu."""
    if not dig(spec, "sandboxWorkloads.enabled"):
        return "container"
    chosen = labels.get("nvidia.com/gpu.workload.config", "")
    return chosen if chosen in _WORKLOAD_KINDS else dig(spec, "sandboxWorkloads.defaultWorkload", "container")


def is_excluded(labels: dict[str, str], component: str) -> bool:
    return "false" in (labels.get(DEPLOY + component), labels.get(DEPLOY + "operands"))


def mig_manager_runs(spec: Tree, labels: dict[str, str]) -> bool:
    """On a node with these labels, if its boards have MIG."""
    enabled = dig(spec, "migManager.enabled", True)
    return enabled and not is_excluded(labels, "mig-manager") and workload_kind(spec, labels) == "container"
