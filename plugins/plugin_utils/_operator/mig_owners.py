"""Finds the nodes whose MIG layout has another owner than the operator's MIG manager, which would undo it."""

from __future__ import annotations

from typing import Any, Container, Mapping

from ...module_utils._base.values import boolean, is_blank, listed
from .._kubernetes.cluster import labels_of
from .._kubernetes.gpus import mig_manager_runs, nvidia_resources
from .._kubernetes.trees import Tree, dig
from . import mig
from .changes import Changes
from .desired import MIG_LABEL

_EXCLUDE = "take the node from the MIG manager with the label nvidia.com/gpu.deploy.mig-manager=false"


def turns_mig_on(policy: Any) -> bool:
    if not isinstance(policy, Mapping):
        return False
    overrides = policy.get("overrides")
    parts = [policy, *(overrides if isinstance(overrides, list) else [])]
    layouts = [part.get("mig") for part in parts if isinstance(part, Mapping)]
    return any(not is_blank(layout) and boolean(layout) is not False for layout in layouts)


def _shows_mig_devices(node: Tree) -> bool:
    """As far as a device plugin or GPU feature discovery from before the operator has told."""
    labels = labels_of(node)
    return (
        any(count and name.startswith("nvidia.com/mig-") for name, count in nvidia_resources(node).items())
        or any(key.startswith("nvidia.com/mig-") and key.endswith(".count") for key in labels)
        or "-MIG-" in labels.get("nvidia.com/gpu.product", "")
    )


def check_mig_owners(
    spec: Tree,
    nodes: dict[str, Tree],
    wanted_labels: dict[str, dict[str, str]],
    with_policy: Container[str],
    changes: Changes,
    consent: bool,
) -> None:
    """`with_policy` holds the nodes to which the inventory gives MIG through gpu_config_policy."""
    covered = [
        name
        for name, labels in wanted_labels.items()
        if mig_manager_runs(spec, labels) and labels.get("nvidia.com/mig.capable") != "false"
    ]
    labels_new_nodes = dig(spec, "migManager.config.default") == mig.DISABLED
    wiped = [
        name
        for name in (covered if labels_new_nodes else [])
        if MIG_LABEL not in wanted_labels[name] and (name in with_policy or _shows_mig_devices(nodes[name]))
    ]
    if wiped:
        message = (
            f"The operator labels {listed(wiped)} {MIG_LABEL}={mig.DISABLED}, and its MIG manager then removes the "
            f"MIG layout there. Give the layout in gpu_operator_nodes, or {_EXCLUDE}."
        )
        changes.need_consent(consent, f"{message} To lose it, set gpu_operator_disruption_ok: true.")
        if consent:
            changes.warnings.append(message)
    if contested := [name for name in covered if name in with_policy and name not in wiped]:
        changes.warnings.append(
            f"MIG has two owners on {listed(contested)}: gpu_config_policy, and the operator's MIG manager. Each "
            f"undoes what the other sets. Take mig out of the policy, or {_EXCLUDE}."
        )
