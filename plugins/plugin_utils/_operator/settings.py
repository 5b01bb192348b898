"""The role's variables, with their defaults and types."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from typing import Any, Iterable

from ...module_utils._errors import Invalid
from ...module_utils._text import boolean, check_keys, did_you_mean, is_blank, number, shown

PREFIX = "gpu_operator_"
MAX_ITEMS = 20_000
_CHOICES = {
    "state": ["present", "absent", "rendered"],
    "platform": ["kubernetes", "openshift"],
    "mig_strategy": ["none", "single", "mixed"],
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
    node_name: str = ""
    drain_timeout: int = 600
    drain_force: bool = False

    @property
    def openshift(self) -> bool:
        return self.platform == "openshift"

    @property
    def new_namespace(self) -> str:
        """Where the operator goes unless it is somewhere already."""
        return self.namespace or ("nvidia-gpu-operator" if self.openshift else "gpu-operator")


def read_settings(raw: dict[str, Any]) -> Settings:
    kinds = {item.name: str(item.type) for item in fields(Settings)}
    check_keys(raw, kinds, "settings")
    settings = Settings(**{key: _typed(key, kinds[key], value) for key, value in raw.items() if not is_blank(value)})
    if not re.fullmatch(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", settings.version):
        raise Invalid(f"{PREFIX}version {shown(settings.version)} is not one release. Allowed: one such as v26.7.0.")
    settings.version = "v" + settings.version.lstrip("v")
    for key in ("namespace", "dashboard_namespace", "release"):
        name = getattr(settings, key)
        if name and not re.fullmatch(_DNS_LABEL, name):
            raise Invalid(f"{PREFIX}{key} {shown(name)} is not a name. Allowed: up to 63 of a-z, 0-9 and inner dashes.")
    if settings.state == "rendered" and not settings.output_dir:
        raise Invalid(f"{PREFIX}state is rendered, so {PREFIX}output_dir must name a folder for the manifests.")
    return settings


def _typed(key: str, kind: str, value: Any) -> Any:
    where = PREFIX + key
    if kind.startswith("bool"):
        return flag(value, where)
    if kind == "int":
        return whole(value, where, 0, 1_000_000)
    if kind.startswith("dict"):
        return mapping(value, where)
    if kind.startswith("list"):
        items = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise Invalid(f"{where} is {shown(value)}. Allowed: a list of up to {MAX_ITEMS} items.")
        return items
    if isinstance(value, (dict, list, bool)):
        raise Invalid(f"{where} is {shown(value)}. Allowed: {', '.join(_CHOICES.get(key, ['text']))}.")
    return choice(value, _CHOICES[key], where) if key in _CHOICES else str(value).strip()


def flag(value: Any, where: str) -> bool:
    state = boolean(value)
    if state is None:
        raise Invalid(f"{where} is {shown(value)}. Allowed: true, false.")
    return state


def whole(value: Any, where: str, least: int, most: int) -> int:
    count = number(value)
    if count is None or not count.is_integer() or not least <= count <= most:
        raise Invalid(f"{where} is {shown(value)}. Allowed: a whole number, {least}-{most}.")
    return int(count)


def mapping(value: Any, where: str) -> dict[str, Any]:
    if is_blank(value):
        return {}
    if not isinstance(value, dict) or len(value) > MAX_ITEMS:
        raise Invalid(f"{where} is {shown(value)}. Allowed: a mapping of up to {MAX_ITEMS} keys.")
    return value


def choice(value: Any, allowed: Iterable[str], where: str) -> str:
    text, names = str(value).strip().lower(), list(allowed)
    if text not in names:
        raise Invalid(f"{where} has {shown(value)}.{did_you_mean(text, names)} Allowed: {', '.join(names)}.")
    return text


def check_label_value(name: str, where: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?", name):
        raise Invalid(
            f"{where} has the name {shown(name)}, which cannot be a node label's value. "
            "Allowed: up to 63 letters and digits, with '-', '_' and '.' between them."
        )


def undefined(where: str, name: Any, variable: str, defined: Iterable[str]) -> Invalid:
    names = sorted(defined)
    return Invalid(
        f"{where} names {shown(name)}, which {PREFIX}{variable} does not define.{did_you_mean(name, names)} "
        f"Defined: {listed(names) or 'nothing'}."
    )


def listed(items: Iterable[str], separator: str = ", ", most: int = 12) -> str:
    """Items for a message, which stays short on a cluster of any size."""
    texts = list(items)
    return separator.join(texts[:most]) + (f"{separator}and {len(texts) - most} more" if len(texts) > most else "")


def misspelt(variables: Iterable[str]) -> list[str]:
    """A warning for each variable that has the role's prefix and nearly the name of one of its own."""
    known = [item.name for item in fields(Settings)]
    strangers = [name[len(PREFIX) :] for name in variables if name.startswith(PREFIX)]
    return [
        f"The role has no variable {PREFIX}{name}.{near.replace('mean ', 'mean ' + PREFIX)}"
        for name in strangers
        if name not in known and name != "result" and (near := did_you_mean(name, known))
    ]
