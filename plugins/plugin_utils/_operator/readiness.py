"""Whether the operator is ready, and the nodes offer what the variables promise."""

from __future__ import annotations

import collections
import re
from typing import NamedTuple

from . import mig
from .cluster import Cluster, labels_of, wait_for
from .manifests import CONFIGS, SHARING, Config
from .nodes import MIG_STATE, mig_failure, read_nodes
from .sharing import GPU, mig_resource
from .trees import Tree, dig
from .wishes import MIG_LABEL, Wishes

_HAS_GPU = ("nvidia.com/gpu.present", "feature.node.kubernetes.io/pci-10de.present")


class Amount(NamedTuple):
    """`fixed`, and `each` for every one of an unknown number of GPUs."""

    fixed: int
    each: int = 0

    def fits(self, count: int) -> bool:
        return count > self.fixed and (count - self.fixed) % self.each == 0 if self.each else count == self.fixed

    def __str__(self) -> str:
        return " and ".join([str(self.fixed)] * bool(self.fixed) + [f"{self.each} for each GPU"] * bool(self.each))


def serves_gpus(labels: dict[str, str]) -> bool:
    return (
        any(labels.get(label) == "true" for label in _HAS_GPU)
        and "false" not in (labels.get(f"nvidia.com/gpu.deploy.{part}") for part in ("operands", "device-plugin"))
        and labels.get("nvidia.com/gpu.workload.config", "container") == "container"
    )


def offered(node: Tree) -> dict[str, int]:
    amounts = {}
    for name, text in dig(node, "status.allocatable", {}).items():
        if name.startswith("nvidia.com/") and text != "0":
            amounts[name] = int(text[:-1]) * 1000 if text.endswith("k") else int(text)
    return amounts


def expected(wishes: Wishes, spec: Tree, labels: dict[str, str]) -> dict[str, Amount] | None:
    """What a node should offer, or None where the site's own configuration decides that."""
    if dig(spec, SHARING.path) and not wishes.profiles:
        return None
    layout = wishes.layout(labels)
    single = dig(spec, "mig.strategy", "single") != "mixed"
    if layout is None and (MIG_LABEL in labels or (not single and labels.get("nvidia.com/mig.capable") == "true")):
        return None
    layout = layout or mig.STANDARD[mig.DISABLED]
    fixed: dict[str, int] = collections.Counter()
    each: dict[str, int] = collections.Counter()
    for part in layout:
        devices = {GPU: 1} if part.slices is None else part.slices
        for device, count in devices.items():
            name, replicas = wishes.profile(labels).offered(GPU if single or device == GPU else mig_resource(device))
            if part.gpus and not part.rest:
                fixed[name] += count * replicas * len(part.gpus)
            else:
                each[name] += count * replicas
    amounts = {name: Amount(fixed[name], each[name]) for name in sorted({*fixed, *each})}
    counted = labels.get("nvidia.com/gpu.count", "")
    if not counted.isdigit() or not int(counted) or (single and len(layout) > 1):
        return amounts
    # Under the strategy single the label counts MIG devices.
    gpus = max(1, int(counted) // sum((layout[0].slices or {GPU: 1}).values())) if single else int(counted)
    others = max(0, gpus - sum(len(part.gpus or []) for part in layout if not part.rest))
    return {name: Amount(amount.fixed + amount.each * others) for name, amount in amounts.items()}


def product_obstacles(name: str, wishes: Wishes, spec: Tree, labels: dict[str, str]) -> list[str]:
    """Under the strategy single every device has one resource name, and only the product label tells them apart."""
    product, layout = labels.get("nvidia.com/gpu.product"), wishes.layout(labels)
    if not product or not layout or len(layout) > 1 or dig(spec, "mig.strategy", "single") != "single":
        return []
    wanted = {profile.replace("+", ".") for profile in layout[0].slices or {}}
    found = set(re.findall(r"-MIG-(.+?)(?:-SHARED)?$", product))
    return [] if wanted == found or layout[0].slices == {} else [f"node {name} still offers {product}"]


def node_obstacles(name: str, offers: dict[str, int], wanted: dict[str, Amount] | None) -> list[str]:
    has = ", ".join(f"{count} {resource}" for resource, count in offers.items()) or "no GPU"
    if wanted is None:
        return [] if offers else [f"node {name} offers no GPU"]
    return [
        f"node {name} offers {has}, and should offer {resource} ({amount})"
        for resource, amount in wanted.items()
        if not amount.fits(offers.get(resource, 0))
    ]


def daemon_set_obstacles(daemon_sets: list[Tree], spec: Tree, configs: tuple[Config, ...] = CONFIGS) -> list[str]:
    """The ClusterPolicy's state names no generation, so `ready` may be about the old spec. The DaemonSets show."""
    found = []
    for item in daemon_sets:
        name, status = item["metadata"]["name"], item.get("status", {})
        mounted = [dig(volume, "configMap.name", "") for volume in dig(item, "spec.template.spec.volumes", [])]
        wanted = next((dig(spec, config.path) for config in configs if name in config.readers), None)
        desired = status.get("desiredNumberScheduled", 0)
        ready = min(status.get("numberAvailable", 0), desired)
        if name.startswith(("nvidia-driver", "nvidia-gpu-driver", "nvidia-vgpu-manager")):
            updated = desired  # They update on delete, by the operator's upgrade controller or by hand.
        else:
            updated = status.get("updatedNumberScheduled", 0)
        if (wanted and wanted not in mounted) or any(m.startswith("gpufleet-") and m != wanted for m in mounted):
            found.append(f"the operator has not yet given {name} its new configuration")
        elif status.get("observedGeneration", 0) < item["metadata"]["generation"] or min(ready, updated) < desired:
            found.append(f"{name} has {ready} of {desired} pods ready and {updated} up to date")
    return found


def _policy_obstacles(policy: Tree) -> list[str]:
    state = dig(policy, "status.state")
    if state == "ready":
        return []
    if not state:
        return ["the operator has not yet looked at the ClusterPolicy"]
    conditions = dig(policy, "status.conditions", [])
    said = [item["message"] for item in conditions if item["status"] == "True" and item.get("message")]
    return [f"the ClusterPolicy is {state}" + "".join(f" ({message})" for message in said)]


def wait_until_ready(cluster: Cluster, wishes: Wishes, namespace: str, policy_name: str) -> dict[str, dict[str, int]]:
    """Returns what each GPU node offers."""
    offers: dict[str, dict[str, int]] = {}

    def obstacles() -> list[str]:
        policy, nodes = cluster.get("ClusterPolicy", policy_name), read_nodes(cluster)
        spec = policy.get("spec", {})
        all_labels = {name: labels_of(node) for name, node in nodes.items()}
        partitioned = {
            name: labels
            for name, labels in all_labels.items()
            if MIG_LABEL in wishes.labels.get(name, {}) and needs_manager(labels)
        }
        failed = {name: labels for name, labels in partitioned.items() if labels.get(MIG_STATE) == "failed"}
        if failed:
            raise mig_failure(failed, namespace)
        daemon_sets = [item for item in cluster.find("DaemonSet", namespace) if _is_operand(item)]
        found = _policy_obstacles(policy) + daemon_set_obstacles(daemon_sets, spec)
        found += [
            f"the MIG manager on node {name} "
            + (f"is {labels[MIG_STATE]}" if MIG_STATE in labels else "has not answered")
            for name, labels in partitioned.items()
            if labels.get(MIG_STATE) != "success"
        ]
        offers.clear()
        offers.update({n: offered(nodes[n]) for n in nodes if serves_gpus(all_labels[n]) or wishes.labels.get(n)})
        if len(offers) < wishes.settings.min_nodes:
            found.append(
                f"node feature discovery shows {len(offers)} GPU nodes, "
                f"and gpu_operator_min_nodes is {wishes.settings.min_nodes}"
            )
        for name in offers if dig(spec, "devicePlugin.enabled", True) else []:
            found += node_obstacles(name, offers[name], expected(wishes, spec, all_labels[name]))
            found += product_obstacles(name, wishes, spec, all_labels[name])
        return found

    wait_for("the GPU Operator is not ready", obstacles, wishes.settings.timeout)
    return offers


def needs_manager(labels: dict[str, str]) -> bool:
    """A node whose boards have no MIG runs no manager, and is as `all-disabled` wants it."""
    return MIG_LABEL in labels and (
        labels[MIG_LABEL] != mig.DISABLED or labels.get("nvidia.com/mig.capable") != "false"
    )


def _is_operand(daemon_set: Tree) -> bool:
    name = daemon_set["metadata"]["name"]
    return name.startswith("nvidia-") or name.endswith(("gpu-feature-discovery", "node-feature-discovery-worker"))
