"""Brings a cluster to what the variables say: first every check, then the writes in a safe order."""

from __future__ import annotations

import time
from typing import Container

import yaml

from ...module_utils._base.durations import timestamp
from ...module_utils._base.errors import Invalid, UnknownVersion
from ...module_utils._base.values import listed
from .._kubernetes.cluster import labels_of, name_of
from .._kubernetes.trees import Tree, differences, dig, digest, load_all, nest
from . import manifests, mig, nodes
from .desired import MIG_LABEL, SHARING_LABEL, DesiredState
from .installer import Installer
from .manifests import CONFIGS, MIG, OURS_SELECTOR, SHARING, Config
from .mig_owners import check_mig_owners
from .nodes import MIG_STATE, needs_manager
from .progress import wait_while_progressing
from .readiness import REACTION_SECONDS, TAKEOVER_SECONDS, Applied
from .rollout import daemon_set_obstacles, ready_since

# Says that the role has taken over, and holds a digest of each ConfigMap as its readers last got it.
RECORD = "gpufleet-gpu-operator"
_CONSENT = "Set gpu_operator_disruption_ok: true to allow that."
_AUTO_UPGRADE = "driver.upgradePolicy.autoUpgrade"
# A change under these keys replaces the driver's or the toolkit's pods.
_RESTARTS = {
    "driver": ("driver.", "gds.", "gdrcopy.", "daemonsets.", "hostPaths.", "operator.use_ocp"),
    "toolkit": ("toolkit.", "cdi.", "daemonsets.", "hostPaths.", "operator.runtimeClass"),
}


def _read_record(installer: Installer) -> dict[str, str]:
    record = dig(installer.cluster.get("ConfigMap", RECORD, installer.namespace), "data", {})
    if record.get("version", "1") != "1":
        raise UnknownVersion(f"The ConfigMap {RECORD} has a newer format than version 1. Upgrade gpufleet.nvidia.")
    return record


class Convergence:
    def __init__(self, installer: Installer, desired: DesiredState) -> None:
        self.installer, self.desired, self.settings = installer, desired, desired.settings
        self.cluster, self.changes, self.namespace = installer.cluster, installer.changes, installer.namespace
        installer.plan(desired)
        self.spec = installer.policy["spec"]
        self.nodes = nodes.read_nodes(self.cluster)
        self.labels = nodes.wanted_labels(desired, self.nodes)
        self.managed = {name: labels[MIG_LABEL] for name, labels in desired.labels.items() if MIG_LABEL in labels}
        self.record = _read_record(installer)
        self.data = {config: self._wanted_data(config) for config in CONFIGS if dig(self.spec, config.path)}
        self.live_data = {config: self._live_data(dig(installer.live_spec, config.path)) for config in CONFIGS}
        self.switched = {c for c in CONFIGS if dig(self.spec, c.path, "") != dig(installer.live_spec, c.path, "")}
        self.edited = [config for config in self.data if config not in self.switched and self._is_edited(config)]

    def _live_data(self, name: str | None) -> dict[str, str]:
        return dig(self.cluster.get("ConfigMap", name, self.namespace), "data", {}) if name else {}

    def _wanted_data(self, config: Config) -> dict[str, str]:
        name = dig(self.spec, config.path)
        data = self.desired.data.get(config) or self.installer.makes(name).get("data") or self._live_data(name)
        if config == MIG and name == "default-mig-parted-config" and not data:
            return {}  # The operator makes this one.
        if not data:
            raise Invalid(
                f"{config.path} names the ConfigMap {name}, which is missing or empty in the namespace "
                f"{self.namespace}."
            )
        if config.key and config.key not in data:
            raise Invalid(
                f"{config.path} names the ConfigMap {name}, which has {listed(data)}. The operator reads only the key "
                f"{config.key}."
            )
        return data

    def _is_edited(self, config: Config) -> bool:
        wanted = digest(self.data[config])
        seen = self.record.get(f"{config.subject}.{dig(self.spec, config.path)}", wanted)
        return seen != wanted or self.live_data[config] != self.data[config]

    def check(self, with_mig_policy: Container[str]) -> None:
        self.desired.check_policy(self.spec, self.labels)
        if SHARING in self.data:
            nodes.check_labels(self.labels, SHARING_LABEL, list(self.data[SHARING]), "sharing")
            default = dig(self.spec, "devicePlugin.config.default")
            if default and default not in self.data[SHARING]:
                raise Invalid(f"devicePlugin.config.default is {default}. Allowed: {listed(self.data[SHARING])}.")
        if dig(self.spec, "migManager.enabled", True):
            self._check_layouts()
        for item in manifests.dashboards(self.namespace, self.settings):
            namespace = item["metadata"]["namespace"]
            if namespace != self.namespace and not self.cluster.get("Namespace", namespace):
                raise Invalid(f"The dashboard's namespace {namespace} is missing (gpu_operator_dashboard_namespace).")
        monitors = "servicemonitors.monitoring.coreos.com"
        if self.settings.service_monitor and not self.cluster.get("CustomResourceDefinition", monitors):
            raise Invalid(
                f"gpu_operator_service_monitor is true, but the cluster lacks the CRD {monitors}, so the operator "
                "would skip it without a word. Install the Prometheus Operator first."
            )
        lost = [] if self.record else self.installer.foreign_settings()
        self.changes.need_consent(
            self.settings.overwrite_ok or not lost,
            f"The installed operator has settings that the variables would drop: {listed(lost, most=40)}. "
            "Copy them to the variables, or set gpu_operator_overwrite_ok: true.",
        )
        consent = self.settings.disruption_ok
        check_mig_owners(self.spec, self.nodes, self.labels, with_mig_policy, self.changes, consent)
        if not consent:
            self._check_disruption()

    def _changed_paths(self) -> list[str]:
        return differences(self.installer.live_spec, self.installer.policy["spec"])

    def _changes_version(self) -> bool:
        return self.installer.installed_version.lstrip("v") not in ("", self.settings.version.lstrip("v"))

    def _stops_upgrades(self) -> bool:
        """The emergency brake. It takes nothing from a job."""
        return bool(dig(self.installer.live_spec, _AUTO_UPGRADE) and not dig(self.spec, _AUTO_UPGRADE))

    def _check_layouts(self) -> None:
        if self.data.get(MIG):
            defined = list(_layouts(self.data[MIG]))
        elif MIG in self.switched and self.installer.live:
            in_use = (labels.get(MIG_LABEL, "") for labels in self.labels.values())
            defined = [*mig.STANDARD, *set(filter(mig.GENERATED.fullmatch, in_use))]
        else:
            return
        nodes.check_labels(self.labels, MIG_LABEL, defined, "mig")

    def _check_disruption(self) -> None:
        installer = self.installer
        if installer.live:
            changed = [path for path in self._changed_paths() if path != _AUTO_UPGRADE or not self._stops_upgrades()]
            running = [
                name
                for name in _RESTARTS
                if any(dig(s, f"{name}.enabled", True) for s in (self.spec, installer.live_spec))
            ]
            reasons = [path for path in changed if any(path.startswith(_RESTARTS[name]) for name in running)]
            if self._changes_version():
                reasons = ["the operator's version"]
            self.changes.need_consent(
                not (reasons and running),
                f"A change of {listed(reasons)} restarts the driver or the container runtime, which ends GPU jobs. "
                f"{_CONSENT}",
            )
        touched = self._repartitioned()
        for name, labels in self.labels.items():
            old = labels_of(self.nodes[name])
            reconfigured = SHARING in [*self.switched, *self.edited] or old.get(SHARING_LABEL) != labels.get(
                SHARING_LABEL
            )
            mps = old.get("nvidia.com/gpu.sharing-strategy") == "mps" or self.desired.profile(labels).method == "mps"
            if reconfigured and mps:
                touched.add(name)
        pods = nodes.gpu_pods(self.cluster, touched, self.namespace)
        self.changes.need_consent(
            not pods, f"A change of MIG or MPS would take the GPUs from {listed(pods)}. {_CONSENT}"
        )

    def _repartitioned(self) -> set[str]:
        old, new = _layouts(self.live_data[MIG]), _layouts(self.data.get(MIG, {}))
        found = set()
        for name, labels in self.labels.items():
            layout, before = labels.get(MIG_LABEL, mig.DISABLED), labels_of(self.nodes[name])
            redefined = layout not in mig.STANDARD and (old.get(layout) != new.get(layout) or MIG in self.edited)
            retried = name in self.managed and before.get(MIG_STATE) == "failed"
            if layout != before.get(MIG_LABEL, mig.DISABLED) or redefined or retried:
                found.add(name)
        return found

    def apply(self) -> Applied:
        cluster, changes = self.cluster, self.changes
        changes.apply(cluster, manifests.operator_namespace(self.namespace, self.settings))
        ours = [*self.desired.config_maps(self.namespace), *manifests.dashboards(self.namespace, self.settings)]
        for item in ours:
            changes.apply(cluster, item)
        # Every manager that restarts gives a verdict, and only the one from after this run may count.
        restarting = MIG in [*self.switched, *self.edited]
        answering = [name for name in self.managed if restarting and MIG_STATE in labels_of(self.nodes[name])]
        for name in answering:
            self._forget_verdict(name)
        # A new operator turns MIG off on each node that it finds without a layout.
        early = [
            name for name in self.managed if not self.installer.live and MIG_LABEL not in labels_of(self.nodes[name])
        ]
        for name in early:
            nodes.set_label(cluster, changes, self.nodes[name], MIG_LABEL, self.managed[name])
        self.installer.install()
        for config in self.edited:
            self._restart(config)
        seen = {f"{config.subject}.{dig(self.spec, config.path)}": digest(data) for config, data in self.data.items()}
        ours.append(manifests.config_map(RECORD, self.namespace, {"version": "1", **seen}))
        changes.apply(cluster, ours[-1])
        for name, node in self.nodes.items():
            nodes.set_label(cluster, changes, node, SHARING_LABEL, self.labels[name].get(SHARING_LABEL))
        self._partition({name: layout for name, layout in self.managed.items() if name not in early}, answering)
        self._prune(ours)
        changed, new_operator = self._changed_paths(), self._changes_version()
        return Applied(
            namespace=self.namespace,
            cluster_policy=name_of(self.installer.policy),
            ready_since=ready_since(self.installer.live) if changed or new_operator else "",
            reaction_seconds=TAKEOVER_SECONDS if new_operator else REACTION_SECONDS,
            stopped_upgrades=self._stops_upgrades() and changed == [_AUTO_UPGRADE] and not new_operator,
        )

    def _forget_verdict(self, name: str) -> None:
        if not self.changes.check_mode:
            self.nodes[name].update(self.cluster.patch(self.nodes[name], nest("metadata.labels", {MIG_STATE: None})))

    def _restart(self, config: Config) -> None:
        stamp = {"kubectl.kubernetes.io/restartedAt": timestamp(time.time())}
        for name in config.readers:
            item = self.cluster.get("DaemonSet", name, self.namespace)
            if item and self.changes.note(f"restart DaemonSet {name_of(item)}"):
                self.cluster.patch(item, nest("spec.template.metadata.annotations", stamp))

    def _partition(self, layouts: dict[str, str], answering: list[str]) -> None:
        moving = [name for name, layout in layouts.items() if labels_of(self.nodes[name]).get(MIG_LABEL) != layout]

        def busy() -> list[str]:
            """An old manager does not know a new layout, and a new one first answers for the old label."""
            manager = self.cluster.find("DaemonSet", self.namespace, fields=f"metadata.name={MIG.readers[0]}")
            found = daemon_set_obstacles(manager, self.spec)
            self.nodes.update(nodes.read_nodes(self.cluster))
            for name in moving:
                state = labels_of(self.nodes[name]).get(MIG_STATE)
                if state in ("pending", "rebooting") or (state is None and name in answering):
                    found.append(f"the MIG manager on node {name} is not done with the old layout")
            return found

        if moving and not self.changes.check_mode:
            wait_while_progressing(
                "the new MIG layouts cannot be set", busy, self.settings.timeout, self.changes.report
            )
        for name, layout in layouts.items():
            labels = labels_of(self.nodes[name])
            if name in moving:
                nodes.set_label(self.cluster, self.changes, self.nodes[name], MIG_LABEL, layout)
            elif name not in answering and needs_manager(labels) and labels.get(MIG_STATE) in ("failed", None):
                # The manager acts only on a new label, or when it starts.
                if MIG_STATE in labels:
                    self.changes.note(f"retry the MIG layout of Node {name}")
                    self._forget_verdict(name)
                nodes.restart_pods_on(self.cluster, self.changes, name, MIG.readers[0], self.namespace)

    def _prune(self, keep: list[Tree]) -> None:
        # The one just replaced goes too: a running pod keeps what it has mounted, and a new one gets the new name.
        names = {name_of(item) for item in keep}
        for item in self.cluster.find("ConfigMap", labels=OURS_SELECTOR):
            if name_of(item) not in names:
                self.changes.delete(self.cluster, item)


def _layouts(data: dict[str, str]) -> Tree:
    try:
        return dict(dig(next(iter(load_all(data.get("config.yaml", ""))), {}), "mig-configs", {}))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise Invalid(f"The MIG manager's config.yaml is damaged: {' '.join(str(error).split())}") from error


def remove(installer: Installer) -> None:
    cluster, changes = installer.cluster, installer.changes
    _read_record(installer)
    found = nodes.read_nodes(cluster)
    if installer.live and not installer.settings.disruption_ok:
        pods = nodes.gpu_pods(cluster, set(found), installer.namespace)
        changes.need_consent(not pods, f"Removing the operator would take the GPUs from {listed(pods)}. {_CONSENT}")
    installer.remove()
    for item in cluster.find("ConfigMap", labels=OURS_SELECTOR):
        changes.delete(cluster, item)
    for node in found.values():
        for label in nodes.owned(node):
            nodes.set_label(cluster, changes, node, label, None)
    # A namespace may hold the site's pull secrets and licences, so it only loses our labels.
    for item in cluster.find("Namespace", labels=OURS_SELECTOR):
        changes.apply(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name_of(item)}})
