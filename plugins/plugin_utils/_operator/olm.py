"""NFD and the operator through the Operator Lifecycle Manager, on OpenShift."""

from __future__ import annotations

import copy
import json

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.values import check_keys, did_you_mean, listed, parse_boolean
from .._kubernetes.cluster import Cluster, name_of, wait_for
from .._kubernetes.trees import Tree, differences, dig, dump, leaves, merge
from . import policy_fields
from .changes import Changes
from .desired import DesiredState, release_number
from .installer import Installer
from .manifests import is_ours, manifest
from .problems import Problem, describe, refuse
from .schema import CRD_NAME, conform, spec_schema
from .settings import Settings, mapping

PACKAGE = "gpu-operator-certified"
MARKETPLACE = "openshift-marketplace"
NFD_NAMESPACE = "openshift-nfd"
_COMPONENTS = ("dcgm", "dcgmExporter", "devicePlugin", "driver", "gfd", "migManager", "nodeStatusExporter", "toolkit")
# Stands in for the example in the operator's bundle where no cluster can be asked for it.
_BASE = merge(
    {name: {"enabled": True} for name in _COMPONENTS},
    {
        "operator": {"use_ocp_driver_toolkit": True},
        "daemonsets": {"updateStrategy": "RollingUpdate"},
        "driver": {"upgradePolicy": {"autoUpgrade": True}},
        "dcgmExporter": {"serviceMonitor": {"enabled": True}},
        "mig": {"strategy": "single"},
    },
)


def csv_name(settings: Settings) -> str:
    return f"{PACKAGE}.{settings.version}"


def series_channel(settings: Settings) -> str:
    return "v{}.{}".format(*release_number(settings.version))


def wants_nfd(desired: DesiredState) -> bool:
    return parse_boolean(dig(desired.values, "nfd.enabled", True), "gpu_operator_values: nfd.enabled")


def operator_group(namespace: str) -> Tree:
    return manifest(
        "operators.coreos.com/v1", "OperatorGroup", namespace, namespace, spec={"targetNamespaces": [namespace]}
    )


def _subscription(name: str, namespace: str, package: str, catalog: str, **spec: str) -> Tree:
    spec.update(name=package, source=catalog, sourceNamespace=MARKETPLACE)
    return manifest("operators.coreos.com/v1alpha1", "Subscription", name, namespace, spec=spec)


def operator_subscription(settings: Settings, namespace: str, channel: str, name: str = PACKAGE) -> Tree:
    pin = {"channel": channel, "installPlanApproval": "Manual", "startingCSV": csv_name(settings)}
    return _subscription(name, namespace, PACKAGE, settings.catalog, **pin)


def nfd_subscription(settings: Settings) -> Tree:
    return _subscription(
        "nfd", NFD_NAMESPACE, "nfd", settings.nfd_catalog, channel="stable", installPlanApproval="Automatic"
    )


def nfd_instance(namespace: str = NFD_NAMESPACE) -> Tree:
    # The operator looks for the label pci-10de.present: the vendor, without the device class.
    pci = {"deviceClassWhitelist": ["02", "03", "12"], "deviceLabelFields": ["vendor"]}
    spec = {"operand": {"servicePort": 12000}, "workerConfig": {"configData": dump({"sources": {"pci": pci}})}}
    return manifest("nfd.openshift.io/v1", "NodeFeatureDiscovery", "nfd-instance", namespace, spec=spec)


def policy_values(desired: DesiredState) -> Tree:
    """The values as fields of the ClusterPolicy. Two have another name in the chart, and NFD is not among them."""
    values = copy.deepcopy(desired.values)
    nfd = values.pop("nfd", None)
    check_keys(mapping(nfd, "gpu_operator_values: nfd"), ["enabled"], "gpu_operator_values: nfd")
    if (
        isinstance(dig(values, "driver.nvidiaDriverCRD.enabled"), bool)
        and len(values["driver"]["nvidiaDriverCRD"]) == 1
    ):
        values["driver"]["useNvidiaDriverCRD"] = values["driver"].pop("nvidiaDriverCRD")["enabled"]
    if dig(values, "driver.upgradePolicy.gpuPodDeletion") is not None:
        upgrade = values["driver"]["upgradePolicy"]
        upgrade["podDeletion"] = upgrade.pop("gpuPodDeletion")
    if dig(values, "mig.strategy") == "":  # The chart leaves the field out for that.
        values["mig"]["strategy"] = None
    return values


def offline_policy(desired: DesiredState, name: str = "gpu-cluster-policy") -> Tree:
    problems: list[Problem] = []
    spec = conform(merge(_BASE, policy_values(desired)), policy_fields.known_schema(), problems)
    version = desired.settings.version
    if release_number(version)[:2] <= policy_fields.SERIES:
        refuse(problems)
    elif problems:
        desired.warnings.append(f"{describe(problems)} That may be new in {version}, so the operator's CRD decides.")
    return manifest("nvidia.com/v1", "ClusterPolicy", name, spec=spec)


class OlmInstaller(Installer):
    desired: DesiredState
    channel: str

    def __init__(self, cluster: Cluster, settings: Settings, changes: Changes) -> None:
        super().__init__(cluster, settings, changes)
        if "meta.helm.sh/release-name" in dig(self.live, "metadata.annotations", {}):
            raise Invalid("gpu_operator_platform is openshift, but Helm installed this operator. Set it to kubernetes.")
        by_package = {dig(item, "spec.name"): item for item in cluster.find("Subscription")}
        self.subscription, self.nfd = by_package.get(PACKAGE, {}), by_package.get("nfd", {})
        self.namespace = self.choose(
            "namespace", dig(self.subscription, "metadata.namespace", ""), settings.new_namespace
        )
        self.installed_version = dig(self.subscription, "status.installedCSV", "").partition(".")[2]

    def plan(self, desired: DesiredState) -> None:
        self.desired = desired
        if release_number(self.installed_version) > release_number(self.settings.version):
            raise Invalid(
                f"gpu_operator_version is {self.settings.version}, but {self.installed_version} is installed, and OLM "
                "cannot downgrade. Set that version, or remove the operator first."
            )
        self.check_upgrade()
        self._plan_policy()
        self.channel = self._choose_channel()
        if wants_nfd(desired) and not self.nfd:
            self._package("nfd", "nfd_catalog")
        self.live_spec = self.live.get("spec", {})

    def _plan_policy(self) -> None:
        name = dig(self.live, "metadata.name", "gpu-cluster-policy")
        csv = self.cluster.get("ClusterServiceVersion", csv_name(self.settings), self.namespace)
        crd = self.cluster.get("CustomResourceDefinition", CRD_NAME)
        if not crd or dig(csv, "status.phase") is None:
            self.policy = offline_policy(self.desired, name)
            return
        examples = json.loads(dig(csv, "metadata.annotations", {}).get("alm-examples", "[]"))
        base = next((item["spec"] for item in examples if item["kind"] == "ClusterPolicy"), _BASE)
        problems: list[Problem] = []
        spec = conform(merge(base, policy_values(self.desired)), spec_schema(crd), problems)
        refuse(problems)
        self.policy = manifest("nvidia.com/v1", "ClusterPolicy", name, spec=spec)

    def _package(self, name: str, variable: str) -> Tree:
        catalog = getattr(self.settings, variable)
        found = self.cluster.find("PackageManifest", MARKETPLACE, f"catalog={catalog}", f"metadata.name={name}")
        if not found:
            raise Invalid(
                f"The catalog {catalog} in {MARKETPLACE} does not offer the package {name}. "
                f"Check that this is OpenShift, and gpu_operator_{variable}."
            )
        return found[0]["status"]

    def _choose_channel(self) -> str:
        settings = self.settings
        if self.installed_version == settings.version and not settings.channel:
            return dig(self.subscription, "spec.channel", series_channel(settings))
        package = self._package(PACKAGE, "catalog")
        offers = {
            channel["name"]: [channel["currentCSV"], *(entry["name"] for entry in channel.get("entries", []))]
            for channel in package["channels"]
        }
        usual = series_channel(settings) if series_channel(settings) in offers else package["defaultChannel"]
        channel = settings.channel or usual
        if channel not in offers:
            raise Invalid(
                f"gpu_operator_channel {channel} does not exist.{did_you_mean(channel, offers)} "
                f"Allowed: {listed(offers)}."
            )
        if csv_name(settings) not in offers[channel] and self.installed_version != settings.version:
            versions = sorted({name.partition(".")[2] for name in offers[channel]})
            raise Invalid(
                f"gpu_operator_version {settings.version} is not in the channel {channel}: {listed(versions)}."
            )
        return channel

    def foreign_settings(self) -> list[str]:
        if not self.live:
            return []
        set_before, ours = dict(leaves(self.live_spec)), dict(leaves(policy_values(self.desired)))
        changed = differences(self.live_spec, self.policy["spec"])
        return [path for path in changed if set_before.get(path) not in (None, "", []) and path not in ours]

    def install(self) -> None:
        if wants_nfd(self.desired):
            self._install_nfd()
        name = dig(self.subscription, "metadata.name", PACKAGE)
        subscription = operator_subscription(self.settings, self.namespace, self.channel, name)
        self._subscribe(subscription)
        if self.installed_version != self.settings.version:
            self.changes.note(f"install {csv_name(self.settings)}")
        if not self.changes.check_mode:
            wait_for("OLM has not installed the operator", lambda: self._advance(subscription), self.settings.timeout)
            self.wait_for_crds([CRD_NAME])
            self._plan_policy()
        self.show_policy_change()
        if not self.changes.check_mode:
            self.enforce_policy()

    def _subscribe(self, subscription: Tree) -> None:
        namespace = subscription["metadata"]["namespace"]
        # A second group would stop OLM in the whole namespace.
        if not self.cluster.find("OperatorGroup", namespace):
            self.changes.apply(self.cluster, operator_group(namespace))
        self.changes.apply(self.cluster, subscription)

    def _install_nfd(self) -> None:
        if not self.nfd or is_ours(self.nfd):
            self.changes.apply(self.cluster, manifest("v1", "Namespace", NFD_NAMESPACE))
            self.nfd = nfd_subscription(self.settings)
            self._subscribe(self.nfd)
        if self.cluster.find("NodeFeatureDiscovery"):
            return
        namespace = self.nfd["metadata"]["namespace"]

        def obstacles() -> list[str]:
            live = self.cluster.get("Subscription", self.nfd["metadata"]["name"], namespace)
            return self._csv_obstacles(live, dig(live, "status.installedCSV"))

        if not self.changes.check_mode:
            wait_for("OLM has not installed NFD", obstacles, self.settings.timeout)
            self.wait_for_crds(["nodefeaturediscoveries.nfd.openshift.io"])
        self.changes.apply(self.cluster, nfd_instance(namespace))

    def _advance(self, subscription: Tree) -> list[str]:
        """Approves a plan for the wanted version and no other, since OLM offers each newer one in turn."""
        wanted, others = csv_name(self.settings), []
        for plan in self.cluster.find("InstallPlan", self.namespace):
            names = [name for name in plan["spec"]["clusterServiceVersionNames"] if name.startswith(PACKAGE + ".")]
            if names == [wanted] and not plan["spec"]["approved"]:
                self.cluster.patch(plan, {"spec": {"approved": True}})
                self.changes.note(f"approve InstallPlan {name_of(plan)}")
            elif names and not plan["spec"]["approved"]:
                others.append(f"the InstallPlan {name_of(plan)} is for {listed(names)}, and stays unapproved")
        live = self.cluster.get("Subscription", subscription["metadata"]["name"], self.namespace)
        found = self._csv_obstacles(live, wanted)
        return found and found + others

    def _csv_obstacles(self, subscription: Tree, name: str | None) -> list[str]:
        namespace = dig(subscription, "metadata.namespace", "")
        status = dig(self.cluster.get("ClusterServiceVersion", name, namespace), "status", {}) if name else {}
        if status.get("phase") == "Succeeded":
            return []
        if status.get("phase") == "Failed":
            raise GpuFleetError(f"OLM reports that {name} failed: {status.get('message', 'it gives no reason')}.")
        conditions = dig(subscription, "status.conditions", [])
        said = [item.get("message") or item["type"] for item in conditions if item["status"] == "True"]
        return [f"{name or 'its ClusterServiceVersion'} is {status.get('phase', 'not there')}", *said]

    def remove(self) -> None:
        if self.live:
            self.changes.delete(self.cluster, self.live)
        self._unsubscribe(self.subscription)
        instances = self.cluster.find("NodeFeatureDiscovery")
        for instance in filter(is_ours, instances):
            self.changes.delete(self.cluster, instance)
        if is_ours(self.nfd) and all(map(is_ours, instances)):

            def remaining() -> list[str]:
                return [f"{name_of(item)} is still there" for item in self.cluster.find("NodeFeatureDiscovery")]

            # An instance's finalizer needs NFD's operator.
            if not self.changes.check_mode:
                wait_for("NFD has not cleaned up", remaining, self.settings.timeout)
            self._unsubscribe(self.nfd)

    def _unsubscribe(self, subscription: Tree) -> None:
        if not subscription:
            return
        namespace, csv = subscription["metadata"]["namespace"], dig(subscription, "status.installedCSV")
        neighbours = len(self.cluster.find("Subscription", namespace)) > 1
        self.changes.delete(self.cluster, subscription)
        if csv and self.changes.note(f"delete ClusterServiceVersion {namespace}/{csv}"):
            self.cluster.delete({"kind": "ClusterServiceVersion", "metadata": {"name": csv, "namespace": namespace}})
        for group in [] if neighbours else filter(is_ours, self.cluster.find("OperatorGroup", namespace)):
            self.changes.delete(self.cluster, group)
