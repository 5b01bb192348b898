"""Waiting until the operator has done what the ClusterPolicy says, and the nodes offer what the variables promise."""

from __future__ import annotations

import time
from typing import TypedDict

from ...module_utils._base.values import listed
from .._kubernetes.cluster import Cluster, labels_of
from .._kubernetes.trees import Tree, dig
from . import offers, rollout
from .desired import MIG_LABEL, DesiredState
from .nodes import MIG_STATE, mig_failure, needs_manager, read_nodes
from .progress import Report, wait_while_progressing

# How long a running operator may take to react, and a new one that must first get the old one's leader lease.
REACTION_SECONDS, TAKEOVER_SECONDS = 30, 90


class Applied(TypedDict):
    """What a wait must know of the change before it."""

    namespace: str
    cluster_policy: str
    ready_since: str  # From before the change. While the ClusterPolicy still says so, the operator has not reacted.
    reaction_seconds: int  # After that long, the change needed no reaction.
    stopped_upgrades: bool  # Nothing was changed but that autoUpgrade is off.


class Readiness:
    def __init__(self, cluster: Cluster, desired: DesiredState, applied: Applied) -> None:
        self._cluster, self._desired, self._applied = cluster, desired, applied
        self._operator_runs_since = time.monotonic()
        self.offers: dict[str, dict[str, int]] = {}  # By GPU node.
        self.warnings: list[str] = []

    def wait(self, report: Report) -> None:
        seconds = self._desired.settings.timeout
        if not self._applied["stopped_upgrades"]:
            wait_while_progressing("the GPU Operator is not ready", self._obstacles, seconds, report)
            return
        # An upgrade that was stopped halfway does not get ready by itself.
        wait_while_progressing("the driver upgrade has not stopped", self._still_upgrading, seconds, report)
        if found := self._obstacles():
            cordoned = [name for name, node in read_nodes(self._cluster).items() if dig(node, "spec.unschedulable")]
            self.warnings.append(
                f"Driver upgrades are stopped, and the GPU Operator is not ready: {listed(found, '; ')}. "
                f"Cordoned nodes: {listed(cordoned) or 'none'}."
            )

    def _still_upgrading(self) -> list[str]:
        """The operator takes its label off every node once it has seen that autoUpgrade is off."""
        nodes = self._cluster.find("Node", labels=rollout.UPGRADE_STATE)
        return [f"node {node['metadata']['name']} still has the label {rollout.UPGRADE_STATE}" for node in nodes]

    def _obstacles(self) -> list[str]:
        cluster, namespace = self._cluster, self._applied["namespace"]
        # The DaemonSets first: the operator rewrites them before it changes the state and the labels.
        daemon_sets = rollout.operands(cluster, namespace)
        policy, nodes = cluster.get("ClusterPolicy", self._applied["cluster_policy"]), read_nodes(cluster)
        spec = policy.get("spec", {})
        found = rollout.operator_obstacles(cluster, namespace)
        if found:
            self._operator_runs_since = time.monotonic()
        if rollout.upgrades_drivers(spec):
            found += rollout.upgrade_obstacles(cluster, namespace, nodes)
        found += rollout.policy_obstacles(policy) + rollout.daemon_set_obstacles(daemon_sets, spec)
        found += self._mig_obstacles(nodes) + self._offer_obstacles(spec, nodes)
        return found or self._reaction_obstacles(policy)

    def _reaction_obstacles(self, policy: Tree) -> list[str]:
        seconds = min(self._applied["reaction_seconds"], self._desired.settings.timeout)
        silent = self._applied["ready_since"] and self._applied["ready_since"] == rollout.ready_since(policy)
        if silent and time.monotonic() - self._operator_runs_since < seconds:
            return ["the operator has not yet reacted to the change"]
        return []

    def _mig_obstacles(self, nodes: dict[str, Tree]) -> list[str]:
        partitioned = {
            name: labels_of(node)
            for name, node in nodes.items()
            if MIG_LABEL in self._desired.labels.get(name, {}) and needs_manager(labels_of(node))
        }
        if failed := {name: labels for name, labels in partitioned.items() if labels.get(MIG_STATE) == "failed"}:
            raise mig_failure(failed, self._applied["namespace"])
        return [
            f"the MIG manager on node {name} "
            + (f"is {labels[MIG_STATE]}" if MIG_STATE in labels else "has not answered")
            for name, labels in partitioned.items()
            if labels.get(MIG_STATE) != "success"
        ]

    def _offer_obstacles(self, spec: Tree, nodes: dict[str, Tree]) -> list[str]:
        desired = self._desired
        self.offers = {
            name: offers.offered(node)
            for name, node in nodes.items()
            if offers.serves_gpus(spec, labels_of(node)) or desired.labels.get(name)
        }
        found = []
        if len(self.offers) < desired.settings.min_nodes:
            found.append(
                f"node feature discovery shows {len(self.offers)} GPU nodes, "
                f"and gpu_operator_min_nodes is {desired.settings.min_nodes}"
            )
        for name, offered in self.offers.items():
            found += offers.obstacles(name, offered, desired, spec, labels_of(nodes[name]))
        # The apply has warned of the nodes whose devices it could foresee.
        unforeseen = {
            name: (labels_of(nodes[name]), set(offered))
            for name, offered in self.offers.items()
            if desired.resources(spec, labels_of(nodes[name])) is None
        }
        self.warnings = desired.sharing_warnings(unforeseen)
        return found
