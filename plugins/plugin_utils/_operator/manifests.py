"""The objects that the role adds to the operator's own."""

from __future__ import annotations

import json
from typing import NamedTuple

from .._dcgm import dashboard
from .._kubernetes.trees import Tree, dig, digest
from .settings import Settings

OURS = {"gpufleet.nvidia/role": "gpu_operator"}
OURS_SELECTOR = "gpufleet.nvidia/role=gpu_operator"


class Config(NamedTuple):
    """A ConfigMap that a ClusterPolicy can name."""

    subject: str
    component: str
    key: str | None  # The one key that the operator mounts.
    readers: tuple[str, ...]  # DaemonSets.

    @property
    def path(self) -> str:
        return f"{self.component}.config.name"

    def name(self, data: dict[str, str]) -> str:
        # The operator does not watch a ConfigMap, but a new name changes the volume of its readers, and theirs only.
        return f"gpufleet-{self.subject}-{digest(data)}"


SHARING = Config(
    "sharing",
    "devicePlugin",
    None,
    ("nvidia-device-plugin-daemonset", "gpu-feature-discovery", "nvidia-device-plugin-mps-control-daemon"),
)
MIG = Config("mig", "migManager", "config.yaml", ("nvidia-mig-manager",))
COUNTERS = Config("counters", "dcgmExporter", "dcgm-metrics.csv", ("nvidia-dcgm-exporter",))
CONFIGS = (SHARING, MIG, COUNTERS)


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **content: object) -> Tree:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), "labels": dict(OURS)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def labelled(item: Tree, labels: dict[str, str]) -> Tree:
    item["metadata"]["labels"].update(labels)
    return item


def is_ours(item: Tree) -> bool:
    return OURS.items() <= dig(item, "metadata.labels", {}).items()


def config_map(name: str, namespace: str, data: dict[str, str]) -> Tree:
    return manifest("v1", "ConfigMap", name, namespace, data=data)


def operator_namespace(name: str, settings: Settings) -> Tree:
    labels = {"pod-security.kubernetes.io/enforce": "privileged"}
    if settings.openshift:
        labels["openshift.io/cluster-monitoring"] = "true"
    return labelled(manifest("v1", "Namespace", name), labels)


def dashboards(namespace: str, settings: Settings) -> list[Tree]:
    found = []
    if settings.dashboard and settings.openshift:
        data = {"gpufleet-nvidia.json": json.dumps(dashboard.console(), indent=1) + "\n"}
        labels = {"console.openshift.io/dashboard": "true", "console.openshift.io/odc-dashboard": "true"}
        found.append(labelled(config_map("gpufleet-nvidia-dashboard", "openshift-config-managed", data), labels))
    if settings.dashboard and (settings.dashboard_namespace or not settings.openshift):
        data = {"gpufleet-nvidia.json": json.dumps(dashboard.grafana(), indent=1) + "\n"}
        item = config_map("gpufleet-grafana-dashboard", settings.dashboard_namespace or namespace, data)
        found.append(labelled(item, {"grafana_dashboard": "1"}))
    return found
