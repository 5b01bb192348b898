"""The operator as a Helm release, on Kubernetes."""

from __future__ import annotations

import base64
import gzip
import importlib
import json
from pathlib import Path
from typing import Callable, Iterator

from ...module_utils._base.errors import GpuFleetError
from .._kubernetes.cluster import ApiError, Cluster, labels_of, name_of, path_of
from .._kubernetes.trees import Tree, differences, dig, leaves, load_all, merge, nest
from .changes import Changes
from .chart import Chart, Rendered
from .desired import DesiredState, release_number
from .installer import Installer
from .problems import Problem, refuse
from .rollout import OPERATOR
from .schema import conform
from .settings import Settings

DEFAULT_RELEASE = "gpu-operator"
# Runs kubernetes.core.helm with these arguments and environment.
HelmModule = Callable[[Tree, Tree], None]


def require_kubernetes_core() -> None:
    advice = "ansible-galaxy collection install 'kubernetes.core:>=6.6.0'"
    try:
        manifest = Path(importlib.import_module("ansible_collections.kubernetes.core").__path__[0], "MANIFEST.json")
    except ImportError as error:
        raise GpuFleetError(f"The controller lacks a collection: {advice}") from error
    # A checkout has no manifest. The Helm module has had the option force_conflicts since 6.5.
    version = json.loads(manifest.read_bytes())["collection_info"]["version"] if manifest.exists() else ""
    if version and release_number(version) < (6, 5):
        raise GpuFleetError(f"The controller's kubernetes.core {version} is too old: {advice}")


def chart_values(desired: DesiredState) -> Tree:
    # The role applies the CRDs itself, so the chart's Job for that has nothing to do.
    return merge(nest("operator.upgradeCRD", False), desired.values)


class HelmInstaller(Installer):
    chart: Chart
    values: Tree
    rendered: Rendered

    def __init__(
        self, cluster: Cluster, settings: Settings, changes: Changes, module: HelmModule, scratch: Path
    ) -> None:
        super().__init__(cluster, settings, changes)
        self._module, self._scratch = module, scratch
        notes = dig(self.live, "metadata.annotations", {})
        owner = [notes.get(f"meta.helm.sh/release-{key}", "") for key in ("name", "namespace")]
        if self.live and not all(owner):
            raise GpuFleetError(
                f"The ClusterPolicy {name_of(self.live)} does not belong to a Helm release. On OpenShift, set "
                "gpu_operator_platform: openshift. If a GitOps tool keeps it, use gpu_operator_state: rendered."
            )
        if not self.live:
            # Someone may have deleted the ClusterPolicy of a release that has another name than ours would.
            for item in cluster.find("Deployment", labels=OPERATOR)[:1]:
                notes = dig(item, "metadata.annotations", {})
                owner = [notes.get(f"meta.helm.sh/release-{key}", "") for key in ("name", "namespace")]
        self.name = self.choose("release", owner[0], DEFAULT_RELEASE)
        self.namespace = self.choose("namespace", owner[1], settings.new_namespace)
        self.release = self._read_release()
        self.installed_version = dig(self.release, "chart.metadata.version", "")

    def _read_release(self) -> Tree:
        revisions = self.cluster.find("Secret", self.namespace, labels=f"owner=helm,name={self.name}")
        latest = max(revisions, key=lambda secret: int(labels_of(secret)["version"]), default=None)
        if not latest or labels_of(latest)["status"] == "uninstalled":
            return {}
        return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(latest["data"]["release"]))))

    def plan(self, desired: DesiredState) -> None:
        status = dig(self.release, "info.status", "")
        if status.startswith("pending") or status == "uninstalling":
            raise GpuFleetError(
                f"The Helm release {self.name} is {status}: another Helm is at work, or one was interrupted. "
                f"Wait for it, or see helm history -n {self.namespace} {self.name} and roll back."
            )
        self.check_upgrade()
        self.chart = Chart(self.settings, self._scratch)
        self.values = chart_values(desired)
        flags = ["--kube-version", self.cluster.request("GET", "/version")["gitVersion"]]
        for group in self.cluster.request("GET", "/apis")["groups"]:
            flags += [f"--api-versions={version['groupVersion']}" for version in group["versions"]]
        self.rendered = self.chart.render(self.values, self.name, self.namespace, flags)
        refuse([*self.rendered.problems, *self._workload_problems()])
        owner = {"meta.helm.sh/release-name": self.name, "meta.helm.sh/release-namespace": self.namespace}
        self.policy = {**merge(self.rendered.policy, nest("metadata.annotations", owner)), "spec": self.rendered.spec}
        self.live_spec = self._stored(self.live)

    def _workload_problems(self) -> Iterator[Problem]:
        """Some values are copied into these, where Helm 3 lets an unknown field pass with a warning."""
        for item in self.rendered.objects:
            if item["kind"] in ("Deployment", "DaemonSet"):
                # The operator's namespace may not exist yet. Any other objection is left for Helm to meet.
                trial = merge(item, nest("metadata.namespace", "default"))
                try:
                    path = path_of(item["kind"], "default")
                    self.cluster.request("POST", path, trial, dryRun="All", fieldValidation="Strict")
                except ApiError as error:
                    if error.answer.get("reason") == "BadRequest":  # It cannot be decoded.
                        yield Problem(f"they spoil {item['metadata']['name']}: {error.answer['message']}.")

    def _stored(self, policy: Tree) -> Tree:
        return conform(policy["spec"], self.rendered.schema, []) if policy else {}

    def makes(self, config_map: str) -> Tree:
        found = (item for item in self.rendered.objects if item["kind"] == "ConfigMap")
        return next((item for item in found if item["metadata"]["name"] == config_map), {})

    def foreign_settings(self) -> list[str]:
        ours = dict(leaves(self.values))
        lost = [path for path, _ in leaves(self.release.get("config") or {}) if path not in ours]
        installed = [item for item in load_all(self.release.get("manifest", "")) if item.get("kind") == "ClusterPolicy"]
        if self.live and installed:
            by_hand = differences(self.live_spec, self._stored(installed[0]))
            lost += [path for path in differences(self.live_spec, self.policy["spec"]) if path in by_hand]
        return sorted(set(lost))

    def install(self) -> None:
        for crd in self.rendered.crds:
            self.changes.apply(self.cluster, crd)
        if not self.changes.check_mode:
            self.wait_for_crds([name_of(crd) for crd in self.rendered.crds])
        before = {"version": self.installed_version, "values": self.release.get("config") or {}}
        after = {"version": self.chart.version, "values": self.values}
        if before != after or dig(self.release, "info.status") != "deployed":
            what = f"{'upgrade' if self.release else 'install'} Helm release {self.namespace}/{self.name}"
            # Helm 4 goes on client-side with a release that Helm 3 made, and then refuses to force conflicts.
            server_side = not self.release or self.release.get("apply_method") == "ssa"
            # The chart writes an empty block as null, which only a client-side apply drops.
            has_nulls = any(value is None for _, value in leaves(self.rendered.policy["spec"]))
            method = {"server_side": "false"} if self.chart.helm_4 and has_nulls else {}
            if self.changes.note(what, self.release and before, after):
                self._helm(
                    self.chart.helm,
                    chart_ref=str(self.chart.archive),
                    release_values=self.values,
                    skip_crds=True,
                    force_conflicts=self.chart.helm_4 and server_side and not has_nulls,
                    **method,
                )
        self.show_policy_change()
        if not self.changes.check_mode:
            self.enforce_policy()

    def remove(self) -> None:
        if self.release and self.changes.note(f"uninstall Helm release {self.namespace}/{self.name}"):
            self._helm(str(Path(self.settings.helm).expanduser()), release_state="absent")

    def _helm(self, program: str, **arguments: object) -> None:
        common = {"binary_path": program, "release_name": self.name, "release_namespace": self.namespace}
        context = {"context": self.settings.context} if self.settings.context else {}
        self._module({**common, **context, **arguments}, self.cluster.login.helm_environment())
