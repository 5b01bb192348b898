"""The role's variables, with their defaults and types."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from typing import Any, Iterable

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import (
    check_keys,
    did_you_mean,
    is_blank,
    listed,
    parse_boolean,
    parse_choice,
    parse_whole_number,
    quoted,
)
from .._kubernetes.login import Login

PREFIX = "gpu_operator_"
MAINTENANCE_VARIABLES = ("node_name", "drain_timeout", "drain_force", "drain_wait_for_jobs")
MAX_ITEMS = 20_000
MIG_STRATEGIES = ["none", "single", "mixed"]
_CHOICES = {
    "state": ["present", "absent", "rendered"],
    "platform": ["kubernetes", "openshift"],
    "mig_strategy": MIG_STRATEGIES,
    "counters_mode": ["extend", "replace"],
}
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


@dataclass
class Settings:
    state: str = "present"
    platform: str = "kubernetes"
    version: str = "v26.7.0"
    kubeconfig: str = ""
    context: str = ""
    namespace: str = ""
    release: str = ""
    chart: str = "gpu-operator"
    chart_repo: str = "https://helm.ngc.nvidia.com/nvidia"
    helm: str = "helm"
    channel: str = ""
    catalog: str = "certified-operators"
    nfd_catalog: str = "redhat-operators"
    output_dir: str = ""
    presets: list[Any] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    sharing_profiles: dict[str, Any] = field(default_factory=dict)
    sharing_default: str = ""
    mig_strategy: str = ""
    mig_layouts: dict[str, Any] = field(default_factory=dict)
    nodes: dict[str, Any] = field(default_factory=dict)
    counters: list[Any] = field(default_factory=list)
    counters_mode: str = "extend"
    service_monitor: bool | None = None
    service_monitor_labels: dict[str, Any] = field(default_factory=dict)
    dashboard: bool = True
    dashboard_namespace: str = ""
    wait: bool = True
    timeout: int = 1200
    min_nodes: int = 1
    disruption_ok: bool = False
    overwrite_ok: bool = False

    @property
    def openshift(self) -> bool:
        return self.platform == "openshift"

    @property
    def login(self) -> Login:
        return Login(self.kubeconfig, self.context)

    @property
    def new_namespace(self) -> str:
        """Where the operator goes unless it is somewhere already."""
        return self.namespace or ("nvidia-gpu-operator" if self.openshift else "gpu-operator")


def read_settings(raw: dict[str, Any]) -> Settings:
    kinds = {item.name: str(item.type) for item in fields(Settings)}
    check_keys(raw, kinds, "settings")
    settings = Settings(**{key: _typed(key, kinds[key], value) for key, value in raw.items() if not is_blank(value)})
    if not re.fullmatch(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", settings.version):
        raise Invalid(f"{PREFIX}version {quoted(settings.version)} is not one release. Allowed: one such as v26.7.0.")
    settings.version = "v" + settings.version.lstrip("v")
    for key in ("namespace", "dashboard_namespace", "release"):
        name = getattr(settings, key)
        if name and not re.fullmatch(_DNS_LABEL, name):
            raise Invalid(
                f"{PREFIX}{key} {quoted(name)} is not a name. Allowed: up to 63 of a-z, 0-9 and inner dashes."
            )
    if settings.state == "rendered" and not settings.output_dir:
        raise Invalid(f"{PREFIX}state is rendered, so {PREFIX}output_dir must name a folder for the manifests.")
    return settings


def _typed(key: str, kind: str, value: Any) -> Any:
    where = PREFIX + key
    if kind.startswith("bool"):
        return parse_boolean(value, where)
    if kind == "int":
        return parse_whole_number(value, where, 0, 1_000_000)
    if kind.startswith("dict"):
        return mapping(value, where)
    if kind.startswith("list"):
        items = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise Invalid(f"{where} is {quoted(value)}. Allowed: a list of up to {MAX_ITEMS} items.")
        return items
    if isinstance(value, (dict, list, bool)):
        raise Invalid(f"{where} is {quoted(value)}. Allowed: {', '.join(_CHOICES.get(key, ['text']))}.")
    return parse_choice(value, where, _CHOICES[key]) if key in _CHOICES else str(value).strip()


def mapping(value: Any, where: str) -> dict[str, Any]:
    if is_blank(value):
        return {}
    if not isinstance(value, dict) or len(value) > MAX_ITEMS:
        raise Invalid(f"{where} is {quoted(value)}. Allowed: a mapping of up to {MAX_ITEMS} keys.")
    return value


def check_label_value(name: str, where: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?", name):
        raise Invalid(
            f"{where} has the name {quoted(name)}, which cannot be a node label's value. "
            "Allowed: up to 63 letters and digits, with '-', '_' and '.' between them."
        )


def undefined(where: str, name: Any, variable: str, defined: Iterable[str]) -> Invalid:
    names = sorted(defined)
    return Invalid(
        f"{where} names {quoted(name)}, which {PREFIX}{variable} does not define.{did_you_mean(name, names)} "
        f"Defined: {listed(names) or 'nothing'}."
    )


def misspelt(variables: Iterable[str]) -> list[str]:
    """A warning for each variable that has the role's prefix and nearly the name of one of its own."""
    known = [*(item.name for item in fields(Settings)), *MAINTENANCE_VARIABLES]
    strangers = [name[len(PREFIX) :] for name in variables if name.startswith(PREFIX)]
    return [
        f"The role has no variable {PREFIX}{name}.{near.replace('mean ', 'mean ' + PREFIX)}"
        for name in strangers
        if name not in known and name != "result" and (near := did_you_mean(name, known))
    ]
