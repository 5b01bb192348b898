"""The DaemonSets that keep a node's GPUs open. The operator's are paused by a label, as its MIG manager does it."""

from __future__ import annotations

from typing import Iterable

from .cluster import labels_of
from .eviction import is_daemon
from .gpus import DEPLOY
from .trees import Tree, dig

# Not the MIG manager's value, so that we lift only our own pause.
PAUSED = "paused-for-gpufleet"
PLUGIN = DEPLOY + "device-plugin"
# These look for MIG devices only when they start.
DEVICE_READERS = (PLUGIN, DEPLOY + "gpu-feature-discovery")
# `client` is the label that the operator offers to the site's own DaemonSets.
_MONITORS = ("dcgm-exporter", "dcgm", "dcgm-exporter-dra", "dcgm-dra", "nvsm", "client")
CLIENTS = (*DEVICE_READERS, *(DEPLOY + name for name in _MONITORS))
# The pods of NVIDIA's own chart and manifest for the device plugin, which work without the operator.
_PLUGIN_LABELS = {
    ("app", "nvidia-device-plugin-daemonset"),
    ("app", "gpu-feature-discovery"),
    ("app.kubernetes.io/name", "nvidia-device-plugin"),
    ("name", "nvidia-device-plugin-ds"),
}


def labels_with(node: Tree, keys: Iterable[str], value: str) -> list[str]:
    return [key for key in keys if labels_of(node).get(key) == value]


def runs_by(pod: Tree, keys: Iterable[str]) -> bool:
    return is_daemon(pod) and any(key in dig(pod, "spec.nodeSelector", {}) for key in keys)


def reads_devices(pod: Tree) -> bool:
    return runs_by(pod, [*DEVICE_READERS, DEPLOY + "dra-driver"]) or (
        is_daemon(pod) and not _PLUGIN_LABELS.isdisjoint(labels_of(pod).items())
    )
