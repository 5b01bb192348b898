"""What a node should offer to pods, by the variables and the ClusterPolicy."""

from __future__ import annotations

import collections
import re
from typing import NamedTuple

from .._kubernetes.gpus import is_excluded, mig_manager_runs, nvidia_resources, workload_kind
from .._kubernetes.trees import Tree, dig
from . import mig
from .desired import MIG_LABEL, DesiredState, has_gpu
from .manifests import SHARING
from .sharing import GPU, mig_resource


class Amount(NamedTuple):
    """`fixed`, and `each` for every one of an unknown number of GPUs."""

    fixed: int
    each: int = 0

    def fits(self, count: int) -> bool:
        return count > self.fixed and (count - self.fixed) % self.each == 0 if self.each else count == self.fixed

    def __str__(self) -> str:
        parts = [(self.fixed, ""), (self.each, " for each GPU")]
        return " and ".join(f"{count}{unit}" for count, unit in parts if count)


def _plugin(spec: Tree, labels: dict[str, str]) -> tuple[str, str]:
    """The device plugin for the node: as its label names it, and as the ClusterPolicy does."""
    if workload_kind(spec, labels) == "container":
        return "device-plugin", "devicePlugin"
    if dig(spec, "sandboxWorkloads.mode") == "kata":
        return "kata-sandbox-device-plugin", "kataSandboxDevicePlugin"
    return "sandbox-device-plugin", "sandboxDevicePlugin"


def serves_gpus(spec: Tree, labels: dict[str, str]) -> bool:
    return has_gpu(labels) and not is_excluded(labels, _plugin(spec, labels)[0])


def obstacles(
    name: str, offers: dict[str, int], desired: DesiredState, spec: Tree, labels: dict[str, str]
) -> list[str]:
    if not dig(spec, f"{_plugin(spec, labels)[1]}.enabled", True):
        return []
    if workload_kind(spec, labels) != "container":
        return node_obstacles(name, offers, None)  # Such resources are named after the model or the vGPU type.
    if not mig_manager_runs(spec, labels):
        labels = {key: value for key, value in labels.items() if key != MIG_LABEL}
    return node_obstacles(name, offers, expected(desired, spec, labels)) + product_obstacles(
        name, desired, spec, labels
    )


def offered(node: Tree) -> dict[str, int]:
    return {name: count for name, count in nvidia_resources(node).items() if count}


def expected(desired: DesiredState, spec: Tree, labels: dict[str, str]) -> dict[str, Amount] | None:
    """What a node should offer, or None where the site's own configuration decides that."""
    if dig(spec, SHARING.path) and not desired.profiles:
        return None
    layout = desired.layout(labels)
    single = desired.strategy(spec, labels) != "mixed"
    if layout is None and (MIG_LABEL in labels or (not single and labels.get("nvidia.com/mig.capable") == "true")):
        return None
    layout = layout or mig.STANDARD[mig.DISABLED]
    fixed: dict[str, int] = collections.Counter()
    each: dict[str, int] = collections.Counter()
    for part in layout:
        devices = {GPU: 1} if part.slices is None else part.slices
        for device, count in devices.items():
            name, replicas = desired.profile(labels).offered(GPU if single or device == GPU else mig_resource(device))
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


def product_obstacles(name: str, desired: DesiredState, spec: Tree, labels: dict[str, str]) -> list[str]:
    """Under the strategy single every device has one resource name, and only the product label tells them apart."""
    product, layout = labels.get("nvidia.com/gpu.product"), desired.layout(labels)
    if not product or not layout or len(layout) > 1 or desired.strategy(spec, labels) != "single":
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
