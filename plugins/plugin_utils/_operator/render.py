"""The manifests as files, for a GitOps tool to apply."""

from __future__ import annotations

import shlex
from pathlib import Path

from ...module_utils._base.errors import GpuFleetError, UnknownVersion
from ...module_utils._base.files import os_errors_as_messages, read_bytes, remove, write_atomically
from .._kubernetes.trees import Tree, dump
from . import manifests, olm
from .changes import Changes
from .chart import MAX_BYTES, Chart
from .desired import DesiredState
from .helm import DEFAULT_RELEASE, chart_values
from .problems import refuse

_MARK = "# Written by the role gpufleet.nvidia.gpu_operator"
_HEADER = f"{_MARK} (format 1). Edits are lost.\n"
_SCRIPT = "label-nodes.sh"


def render(desired: DesiredState, changes: Changes, scratch: Path) -> list[str]:
    settings = desired.settings
    namespace = settings.new_namespace
    groups = {
        "10-namespace": [manifests.operator_namespace(namespace, settings)],
        "20-config": desired.config_maps(namespace),
        "60-dashboard": manifests.dashboards(namespace, settings),
        **(_openshift(desired, namespace) if settings.openshift else _kubernetes(desired, namespace, scratch)),
    }
    desired.check_policy(groups["50-cluster-policy"][0]["spec"], desired.labels)
    files = {f"{name}.yaml": _HEADER + dump(*items) for name, items in groups.items() if items}
    # Not as Node manifests: a GitOps tool would create a node that is gone, and delete one that is taken out.
    commands = [
        shlex.join(["kubectl", "label", "--overwrite", "node", node, *(f"{k}={v}" for k, v in labels.items())])
        for node, labels in sorted(desired.labels.items())
        if labels
    ]
    if commands:
        files[_SCRIPT] = "\n".join([f"#!/bin/sh\n{_HEADER}set -eu", *commands, ""])
    _write(Path(settings.output_dir).expanduser().absolute(), files, changes)
    return sorted(files)


def _kubernetes(desired: DesiredState, namespace: str, scratch: Path) -> dict[str, list[Tree]]:
    chart = Chart(desired.settings, scratch)
    rendered = chart.render(chart_values(desired), desired.settings.release or DEFAULT_RELEASE, namespace, [])
    refuse(rendered.problems)
    others = [item for item in rendered.objects if item is not rendered.policy]
    for item in others:
        # Helm gives these the release's namespace as it installs them, and no other tool would.
        if item["kind"] in ("ConfigMap", "DaemonSet", "Deployment", "Role", "RoleBinding", "Service", "ServiceAccount"):
            item["metadata"].setdefault("namespace", namespace)
    return {
        "00-crds": rendered.crds,
        "40-operator": others,
        "50-cluster-policy": [{**rendered.policy, "spec": rendered.spec}],
    }


def _openshift(desired: DesiredState, namespace: str) -> dict[str, list[Tree]]:
    settings = desired.settings
    nfd = [
        manifests.manifest("v1", "Namespace", olm.NFD_NAMESPACE),
        olm.operator_group(olm.NFD_NAMESPACE),
        olm.nfd_subscription(settings),
        olm.nfd_instance(),
    ]
    subscription = olm.operator_subscription(settings, namespace, settings.channel or olm.series_channel(settings))
    return {
        "30-nfd": nfd if olm.wants_nfd(desired) else [],
        "40-operator": [olm.operator_group(namespace), subscription],
        "50-cluster-policy": [olm.offline_policy(desired)],
    }


def _write(folder: Path, files: dict[str, str], changes: Changes) -> None:
    with os_errors_as_messages("read", folder):
        present = [path for path in folder.iterdir() if path.is_file()] if folder.exists() else []
    old = {}
    for path in present:
        if path.name == _SCRIPT or path.match("[0-9]0-*.yaml"):
            # A checkout on another system may have changed the line ends.
            text = (read_bytes(path, MAX_BYTES) or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")
            if f"{_MARK} (format 1)" in text[:200]:
                old[path.name] = text
            elif _MARK in text[:200]:
                raise UnknownVersion(f"{path} has a newer format than version 1. Upgrade gpufleet.nvidia.")
            elif path.name in files:
                raise GpuFleetError(
                    f"{path} exists, and the role did not write it. Choose another gpu_operator_output_dir."
                )
    for name, text in sorted(files.items()):
        shown = (None, None) if name == "00-crds.yaml" else (old.get(name, ""), text)
        if old.get(name) != text and changes.note(f"write {folder / name}", *shown):
            write_atomically(folder / name, text.encode(), 0o755 if name == _SCRIPT else None)
    for name in sorted(old.keys() - files.keys()):
        if changes.note(f"remove {folder / name}", old[name], ""):
            remove(folder / name)
