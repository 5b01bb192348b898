"""What the variables ask for, checked as far as that is possible without a chart or a cluster."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import boolean, check_keys, is_blank, listed, parse_choice, quoted
from .._dcgm import counters, dashboard
from .._kubernetes.gpus import mig_manager_runs, workload_kind
from .._kubernetes.trees import Tree, dig, digest, merge, nest
from . import manifests, mig, sharing
from .settings import MIG_STRATEGIES, Settings, check_label_value, mapping, undefined

SHARING_LABEL = "nvidia.com/device-plugin.config"
MIG_LABEL = "nvidia.com/mig.config"
_MICROK8S = "/var/snap/microk8s"


def _toolkit_env(**variables: str) -> Tree:
    return {"toolkit": {"env": [{"name": name, "value": value} for name, value in variables.items()]}}


PRESETS = {
    "preinstalled_driver": nest("driver.enabled", False),
    "preinstalled_toolkit": nest("toolkit.enabled", False),
    "preinstalled_nfd": nest("nfd.enabled", False),
    "k3s": _toolkit_env(CONTAINERD_SOCKET="/run/k3s/containerd/containerd.sock"),
    "rke2": _toolkit_env(CONTAINERD_SOCKET="/run/k3s/containerd/containerd.sock"),
    "microk8s": _toolkit_env(
        CONTAINERD_CONFIG=f"{_MICROK8S}/current/args/containerd-template.toml",
        CONTAINERD_SOCKET=f"{_MICROK8S}/common/run/containerd.sock",
        RUNTIME_CONFIG_SOURCE=f"file={_MICROK8S}/current/args/containerd.toml",
    ),
}
_DISTRIBUTIONS = {"k3s", "rke2", "microk8s"}


def release_number(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


def has_gpu(labels: dict[str, str]) -> bool:
    return "true" in (labels.get("nvidia.com/gpu.present"), labels.get("feature.node.kubernetes.io/pci-10de.present"))


class DesiredState:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.warnings: list[str] = []
        self.profiles = sharing.read_profiles(settings.sharing_profiles)
        if settings.sharing_default and settings.sharing_default not in self.profiles:
            raise undefined("gpu_operator_sharing_default", settings.sharing_default, "sharing_profiles", self.profiles)
        self.layouts = mig.read_layouts(settings.mig_layouts)
        self.labels = {name: self._node(name, raw) for name, raw in settings.nodes.items()}
        self._check_layout_names()
        self.default_profile = settings.sharing_default
        self._copied_from: dict[str, str] = {}  # The user's name for each profile that we have added.
        self._per_node_strategy = self._add_strategies()
        self.data: dict[manifests.Config, dict[str, str]] = {}
        if self.profiles:
            self.data[manifests.SHARING] = {name: profile.document() for name, profile in self.profiles.items()}
        if self.layouts:
            self.data[manifests.MIG] = {"config.yaml": mig.document(self.layouts)}
        if settings.counters or settings.counters_mode == "replace":
            self.data[manifests.COUNTERS] = {"dcgm-metrics.csv": counters.document(self._counters())}
        self.values = self._values()

    def config_maps(self, namespace: str) -> list[Tree]:
        return [manifests.config_map(config.name(data), namespace, data) for config, data in self.data.items()]

    def layout(self, labels: dict[str, str]) -> mig.Layout | None:
        """The layout that a node's labels select, or None where it is not one of ours."""
        return {**mig.STANDARD, **self.layouts}.get(labels.get(MIG_LABEL, ""))

    def profile(self, labels: dict[str, str]) -> sharing.Profile:
        return self.profiles.get(labels.get(SHARING_LABEL) or self.default_profile, sharing.UNSHARED)

    def strategy(self, spec: Tree, labels: dict[str, str]) -> str:
        return self.profile(labels).mig_strategy or dig(spec, "mig.strategy") or "single"

    def resources(self, spec: Tree, labels: dict[str, str]) -> set[str] | None:
        """The names of a node's devices before any sharing, or None where only the node can tell."""
        if self.strategy(spec, labels) != "mixed" or labels.get("nvidia.com/mig.capable") == "false":
            return {sharing.GPU}
        layout = self.layout(labels) if mig_manager_runs(spec, labels) else None
        if not layout or all(part.gpus and not part.rest for part in layout):  # It leaves other GPUs as they are.
            return None
        whole = {sharing.GPU for part in layout if part.slices is None}
        return whole | {sharing.mig_resource(name) for part in layout for name in part.slices or {}}

    def sharing_warnings(self, nodes: dict[str, tuple[dict[str, str], set[str]]]) -> list[str]:
        """`nodes` has the labels and the resources of each. The device plugin passes over one that the node lacks."""
        unshared: dict[tuple[str, str, str], list[str]] = {}
        for node, (labels, resources) in nodes.items():
            name, profile = labels.get(SHARING_LABEL) or self.default_profile, self.profile(labels)
            shared = {*profile.replicas, *(profile.offered(resource)[0] for resource in profile.replicas)}
            if profile.method and resources and not shared & resources:
                key = (self._copied_from.get(name, name), listed(sorted(profile.replicas)), listed(sorted(resources)))
                unshared.setdefault(key, []).append(node)
        return [
            f"The sharing profile {name} shares nothing on {listed(names)}: it is for {wanted}, and the GPUs there "
            f"are offered as {found}."
            for (name, wanted, found), names in unshared.items()
        ]

    def _add_strategies(self) -> bool:
        """Where nodes differ in their MIG strategy, each profile states one, and such a node gets a copy of its own."""
        settings = self.settings
        usual = settings.mig_strategy or dig(settings.values, "mig.strategy") or "single"
        own = {
            node: parse_choice(
                dig(raw, "mig_strategy"), f"gpu_operator_nodes.{node}.mig_strategy", MIG_STRATEGIES, usual
            )
            for node, raw in settings.nodes.items()
        }
        if all(strategy == usual for strategy in own.values()):
            return False
        parse_choice(usual, "gpu_operator_values: mig.strategy", MIG_STRATEGIES)
        given = {**self.profiles, "": sharing.UNSHARED}
        self.profiles = {name: profile._replace(mig_strategy=usual) for name, profile in self.profiles.items()}

        def copy_of(name: str, strategy: str) -> str:
            copy = f"{name}.mig-{strategy}" if name else f"mig-{strategy}"
            check_label_value(copy, "With a node's mig_strategy, gpu_operator_sharing_profiles")
            if copy in given:
                raise Invalid(
                    f"gpu_operator_sharing_profiles defines {copy}, which a node's mig_strategy needs. Rename it."
                )
            self.profiles[copy], self._copied_from[copy] = given[name]._replace(mig_strategy=strategy), name
            return copy

        self.default_profile = settings.sharing_default or copy_of("", usual)
        for node, strategy in own.items():
            if strategy != usual:
                labels = self.labels[node]
                labels[SHARING_LABEL] = copy_of(labels.get(SHARING_LABEL, settings.sharing_default), strategy)
        return True

    def _node(self, name: str, raw: Any) -> dict[str, str]:
        where = f"gpu_operator_nodes.{name}"
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,252}", name):
            raise Invalid(f"gpu_operator_nodes has {quoted(name)}. Allowed: names as `kubectl get nodes` shows them.")
        given = mapping(raw, where)
        check_keys(given, ["sharing", "mig", "mig_strategy"], where)
        labels = {}
        if not is_blank(given.get("sharing")):
            labels[SHARING_LABEL] = str(given["sharing"]).strip()
            if labels[SHARING_LABEL] not in self.profiles:
                raise undefined(f"{where}.sharing", given["sharing"], "sharing_profiles", self.profiles)
        if not is_blank(given.get("mig")):
            labels[MIG_LABEL] = self._layout_name(given["mig"], f"{where}.mig")
        return labels

    def _layout_name(self, raw: Any, where: str) -> str:
        if isinstance(raw, str) and (raw.strip() in self.layouts or boolean(raw) is None):
            return raw.strip()
        layout = mig.read_layout(raw, where)
        name = next((name for name, standard in mig.STANDARD.items() if standard == layout), None)
        if name is None:
            name = "layout-" + digest([part.entry() for part in layout])
            self.layouts[name] = layout
        return name

    def _check_layout_names(self) -> None:
        for node, labels in self.labels.items():
            name, where = labels.get(MIG_LABEL), f"gpu_operator_nodes.{node}.mig"
            if name is None or self.layout(labels):
                continue
            if self.layouts and mig.GENERATED.fullmatch(name):
                raise Invalid(
                    f"{where} names the built-in layout {name}, but layouts of your own replace the built-in ones. "
                    "Define it in gpu_operator_mig_layouts."
                )
            own_file = dig(self.settings.values, manifests.MIG.path)
            if not own_file and not mig.GENERATED.fullmatch(name):
                raise undefined(where, name, "mig_layouts", {**mig.STANDARD, **self.layouts})

    def _counters(self) -> counters.Counters:
        settings = self.settings
        recent = release_number(settings.version) >= (26, 7) or bool(dig(settings.values, "dcgmExporter.version"))
        chosen = counters.read_counters(settings.counters, settings.counters_mode == "extend", recent, "gpu_operator")
        missing = dashboard.missing_from(chosen)
        if missing and settings.dashboard:
            raise Invalid(
                f"The dashboard needs metrics that gpu_operator_counters does not give: {', '.join(missing)}. "
                "Add them, or set gpu_operator_dashboard: false."
            )
        return chosen

    def _values(self) -> Tree:
        settings = self.settings
        presets = [parse_choice(name, "gpu_operator_presets", PRESETS) for name in settings.presets]
        distributions = sorted(_DISTRIBUTIONS.intersection(presets)) + (["OpenShift"] if settings.openshift else [])
        if len(distributions) > 1:
            raise Invalid(f"gpu_operator_presets: a cluster cannot be both {' and '.join(distributions)}.")
        values: Tree = {}
        for name in presets:
            values = merge(values, PRESETS[name])
        values = merge(values, settings.values)
        for path, (variable, value) in self._derived().items():
            if dig(settings.values, path) not in (None, "", value):
                raise Invalid(f"gpu_operator_values sets {path}, and so does gpu_operator_{variable}. Remove one.")
            values = merge(values, nest(path, value))
        if self._per_node_strategy:
            values = merge(values, nest("mig.strategy", ""))
        env = dig(values, "toolkit.env")
        for item in env if isinstance(env, list) else []:
            if dig(item, "name") in ("CONTAINERD_CONFIG", "RUNTIME_CONFIG") and str(item.get("value")).endswith(
                ".tmpl"
            ):
                raise Invalid(
                    f"gpu_operator_values points {item['name']} at the template {item['value']}. k3s and RKE2 may not "
                    "start again once the toolkit has written to it. Remove the setting: their presets need none."
                )
        return values

    def _derived(self) -> dict[str, tuple[str, Any]]:
        """The values that other variables stand for, each with that variable."""
        settings = self.settings
        sources = {manifests.SHARING: "sharing_profiles", manifests.MIG: "mig_layouts", manifests.COUNTERS: "counters"}
        if not settings.sharing_profiles:
            sources[manifests.SHARING] = "nodes.*.mig_strategy"
        derived: dict[str, tuple[str, Any]] = {}
        for config, data in self.data.items():
            derived[config.path] = (sources[config], config.name(data))
            if dig(settings.values, f"{config.component}.config.create"):
                derived[f"{config.component}.config.create"] = (sources[config], False)
        if self.profiles:
            derived["devicePlugin.config.default"] = ("sharing_default", self.default_profile)
        if settings.mig_strategy:
            derived["mig.strategy"] = ("mig_strategy", settings.mig_strategy)
        if settings.service_monitor is not None:
            derived["dcgmExporter.serviceMonitor.enabled"] = ("service_monitor", settings.service_monitor)
        if settings.service_monitor_labels:
            labels = {key: str(value) for key, value in settings.service_monitor_labels.items()}
            derived["dcgmExporter.serviceMonitor.additionalLabels"] = ("service_monitor_labels", labels)
        return derived

    def check_policy(self, spec: Tree, all_labels: dict[str, dict[str, str]]) -> None:
        """Holds every node's choice against the ClusterPolicy that will be in force."""
        gpu_nodes = {
            node: labels
            for node, labels in all_labels.items()
            if (has_gpu(labels) or node in self.labels) and workload_kind(spec, labels) == "container"
        }
        for node, labels in all_labels.items():
            strategy = self.strategy(spec, labels)
            if MIG_LABEL in self.labels.get(node, {}) and dig(spec, "migManager.enabled") is False:
                raise Invalid(f"gpu_operator_nodes.{node}.mig needs the MIG manager, but migManager.enabled is false.")
            layout = self.layout(labels) or []
            if labels.get(MIG_LABEL) == "all-balanced" and not layout and strategy != "mixed":
                raise Invalid(f"Node {node}: the layout all-balanced needs gpu_operator_mig_strategy: mixed.")
            mig.check_strategy(layout, strategy, f"Node {node}: the layout {labels.get(MIG_LABEL)}")
            sliced = any(part.slices for part in layout) or mig.GENERATED.fullmatch(labels.get(MIG_LABEL, ""))
            if sliced and self.profile(labels).method == "mps":
                raise Invalid(
                    f"Node {node} would have both MIG and MPS, which cannot share it. Give it another profile."
                )
            if node in gpu_nodes and strategy == "mixed" and self.profile(labels).method == "mps":
                raise Invalid(
                    f"Node {node} would have MPS under the MIG strategy mixed, with which the device plugin does not "
                    f"start. Set gpu_operator_nodes.{node}.mig_strategy: none."
                )
        foreseen = {node: (labels, self.resources(spec, labels) or set()) for node, labels in gpu_nodes.items()}
        self.warnings += self.sharing_warnings(foreseen)
        chosen = {self.default_profile, *(labels.get(SHARING_LABEL, "") for labels in all_labels.values())}
        used = {self._copied_from.get(name, name) for name in chosen}
        self.warnings += [
            f"The sharing profile {name} has no effect: neither gpu_operator_sharing_default nor a node selects it."
            for name in self.settings.sharing_profiles
            if name not in used
        ]
