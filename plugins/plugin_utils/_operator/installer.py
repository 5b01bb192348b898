"""What differs between Helm and OLM, and the part that does not: keeping the ClusterPolicy as it should be."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.values import listed
from .._kubernetes.cluster import Cluster, is_true, name_of, wait_for
from .._kubernetes.trees import Tree, differences, dig
from .changes import Changes
from .desired import DesiredState, release_number
from .settings import Settings

# NVIDIA supports an upgrade within a series or to the next.
_SERIES = [(23, 3), (23, 6), (23, 9), (24, 3), (24, 6), (24, 9), (25, 3), (25, 10), (26, 3), (26, 7)]


class Installer(ABC):
    """Making one finds what is installed. Nothing before `install` or `remove` writes."""

    namespace: str
    installed_version: str
    policy: Tree  # The wanted one, from `plan`, with its spec as the API server will store it.
    live_spec: Tree  # From `plan`, with the same defaults.

    def __init__(self, cluster: Cluster, settings: Settings, changes: Changes) -> None:
        self.cluster, self.settings, self.changes = cluster, settings, changes
        policies = cluster.find("ClusterPolicy")
        if len(policies) > 1:
            raise GpuFleetError(
                f"The cluster has several ClusterPolicies ({listed(map(name_of, policies))}), and the operator obeys "
                "only one. Delete those whose state is ignored."
            )
        self.live = policies[0] if policies else {}

    @abstractmethod
    def plan(self, desired: DesiredState) -> None:
        """Checks the values, and sets `policy` and `live_spec`."""

    @abstractmethod
    def foreign_settings(self) -> list[str]:
        """What was set by other means, and would be lost if the role took over."""

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    def makes(self, config_map: str) -> Tree:
        """The ConfigMap of that name, if `install` brings one."""
        return {}

    def choose(self, variable: str, found: str, default: str) -> str:
        given = getattr(self.settings, variable)
        if given and found and given != found:
            raise Invalid(
                f"gpu_operator_{variable} is {given}, but the cluster has the operator with the {variable} {found}, "
                "and can have only one. Unset the variable to adopt it."
            )
        return found or given or default

    def check_upgrade(self) -> None:
        old, new = release_number(self.installed_version)[:2], release_number(self.settings.version)[:2]
        skipped = [f"v{year}.{month}" for year, month in _SERIES if old and old < (year, month) < new]
        if skipped:
            raise Invalid(
                f"gpu_operator_version {self.settings.version} is too far from the installed {self.installed_version}: "
                f"NVIDIA supports an upgrade to the next series only. Go through {', '.join(skipped)} first."
            )

    def show_policy_change(self) -> None:
        if not self.live or differences(self.live_spec, self.policy["spec"]):
            what = f"{'update' if self.live else 'create'} ClusterPolicy {name_of(self.policy)}"
            self.changes.note(what, self.live_spec, self.policy["spec"])

    def enforce_policy(self) -> None:
        """Replaces the whole spec. An apply, or Helm, would keep the fields that someone has added by hand."""

        def attempt() -> list[str]:
            live = self.cluster.get("ClusterPolicy", name_of(self.policy))
            if not live:
                self.cluster.apply(self.policy)
            elif differences(dig(live, "spec", {}), self.policy["spec"]):
                self.cluster.replace({**live, "spec": self.policy["spec"]})
            return []

        # Again after a conflict with the operator, which writes the status.
        wait_for("the ClusterPolicy cannot be written", attempt, self.settings.timeout)

    def wait_for_crds(self, names: list[str]) -> None:
        def missing() -> list[str]:
            crds = {name: self.cluster.get("CustomResourceDefinition", name) for name in names}
            return [f"the CRD {name} is not established" for name in names if not is_true(crds[name], "Established")]

        wait_for("the operator cannot be installed", missing, max(self.settings.timeout, 60))
