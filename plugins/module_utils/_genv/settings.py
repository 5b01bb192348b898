"""The role's variables, checked, and put in the words of shells, units and the services' command lines."""

from __future__ import annotations

import ipaddress
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from .._base.errors import Invalid
from .._base.values import is_blank, parse_boolean, parse_whole_number, quoted
from .folder import DEFAULT
from .site import NO_QUOTA, Quota

VERSION = "1.4.3"
MOST_GPUS = 1024
_SYSTEM_FOLDERS = ("/tmp", "/var/tmp", "/run", "/var/run", "/dev/shm", "/var/lib", "/var/lib/gpufleet", "/srv", "/mnt")
_OWN_VARIABLES = {
    "GENV_TMPDIR",
    "GENV_BYPASS",
    "GENV_TERMINATE_PROCESSES",
    "GENV_PREACTIVATE",
    "GENV_PREACTIVATE_GPUS",
    "GENV_PREACTIVATE_PROMPT",
    "GENV_PREACTIVATE_ENVIRONMENT_NAME",
}


@dataclass
class Settings:
    version: str
    python: str
    tmpdir: Path
    group: str | None
    environment: dict[str, str]
    enforce: list[str] | None
    monitor: list[str] | None
    monitor_on_loopback: bool
    quota: Quota
    accept_env: bool

    def for_templates(self) -> dict[str, Any]:
        """Everything is quoted here, so that the templates only place it."""
        return {
            "tmpdir": str(self.tmpdir),
            "group": self.group,
            "shell_environment": {name: shlex.quote(value) for name, value in self.environment.items()},
            "unit_environment": [_unit_word(f"{name}={value}") for name, value in self.environment.items()],
            "units": {"boot": True, "enforce": self.enforce is not None, "monitor": self.monitor is not None},
            "enforce_arguments": " ".join(self.enforce or []),
            "monitor_arguments": " ".join(self.monitor or []),
            "monitor_on_loopback": self.monitor_on_loopback,
            "accept_env": self.accept_env,
        }


def _unit_word(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("%", "%%") + '"'


def _text(name: str, value: Any, pattern: str, allowed: str) -> str:
    if not isinstance(value, (str, int, float)) or not re.fullmatch(pattern, str(value).strip(), re.ASCII):
        raise Invalid(f"{name} is {quoted(value)}. It must be {allowed}.")
    return str(value).strip()


class _Variables:
    """The variables by their names without `genv_`. A blank one has its default."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {name: value for name, value in values.items() if not is_blank(value)}

    def text(self, name: str, pattern: str, allowed: str, default: str = "") -> str:
        return _text(f"genv_{name}", self.values[name], pattern, allowed) if name in self.values else default

    def whole(self, name: str, low: int, high: int, default: str = "") -> str:
        return str(parse_whole_number(self.values[name], f"genv_{name}", low, high)) if name in self.values else default

    def flag(self, name: str, default: bool = False) -> bool:
        return parse_boolean(self.values.get(name), f"genv_{name}", default)

    def mapping(self, name: str) -> Mapping[Any, Any]:
        found = self.values.get(name, {})
        if not isinstance(found, Mapping):
            raise Invalid(f"genv_{name} is {quoted(found)}. It must be a mapping.")
        return found


def parse(values: Mapping[str, Any]) -> Settings:
    variables = _Variables(values)
    variables.text("state", "present", "present or absent")  # Removal reads no settings.
    tmpdir = _tmpdir(variables)
    group = variables.text("group", r"\w[\w.@-]*", "the name of a group, without spaces") or None
    address = _address(variables)
    monitor = [
        str(address),
        *("--port", variables.whole("monitor_port", 1024, 65535, "8000")),
        *("--interval", variables.whole("monitor_interval", 1, 86400, "10")),
    ]
    enforce, quota = _enforce_arguments(variables), _quota(variables)
    if variables.flag("enforce") and not group and not variables.flag("enforce_trust_all_users"):
        raise Invalid(
            f"genv_enforce runs as root and trusts whoever can write to {tmpdir}, which is every user. Set genv_group"
            " to a group that you trust with each other's jobs, or consent with genv_enforce_trust_all_users: true."
        )
    return Settings(
        version=variables.text("version", r"\d+(\.\d+)+[\w.+]*", f"one exact version, such as {VERSION}", VERSION),
        python=variables.text("python", r"/.+", "an absolute path"),
        tmpdir=tmpdir,
        group=group,
        environment={"GENV_TMPDIR": str(tmpdir), **_own_environment(variables), **_other_environment(variables)},
        enforce=enforce if variables.flag("enforce") else None,
        monitor=monitor if variables.flag("monitor") else None,
        monitor_on_loopback=address.is_loopback,
        quota=quota if variables.flag("enforce") else NO_QUOTA,
        accept_env=variables.flag("ssh_accept_env"),
    )


def _tmpdir(variables: _Variables) -> Path:
    allowed = "an absolute path of letters, digits and . _ - + @"
    path = Path(variables.text("tmpdir", r"(/(?!\.\.?(/|$))[\w.+@-]+)+/?", allowed, str(DEFAULT)))
    if str(path) in _SYSTEM_FOLDERS:
        raise Invalid(f"genv_tmpdir is {path}, which others use too. Give genv a folder of its own: {path}/genv.")
    return path


def _address(variables: _Variables) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    allowed = "an IP address: 127.0.0.1 for this machine only, or 0.0.0.0 for everyone"
    text = variables.text("monitor_address", r"[0-9A-Fa-f.:]+", allowed, "127.0.0.1")
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        raise Invalid(f"genv_monitor_address is {quoted(text)}. It must be {allowed}.") from None


def _own_environment(variables: _Variables) -> dict[str, str]:
    """Only what differs from genv's defaults. GENV_BYPASS=0 would send genv's own queries through its shim."""
    own = {
        "GENV_BYPASS": "1" if variables.flag("bypass") else "",
        "GENV_TERMINATE_PROCESSES": "" if variables.flag("terminate_processes", True) else "0",
        "GENV_PREACTIVATE": "1" if variables.flag("preactivate") else "",
        "GENV_PREACTIVATE_PROMPT": "" if variables.flag("preactivate_prompt", True) else "0",
        "GENV_PREACTIVATE_GPUS": variables.whole("preactivate_gpus", 0, MOST_GPUS),
        "GENV_PREACTIVATE_ENVIRONMENT_NAME": variables.text(
            "preactivate_environment_name", r"[^\x00-\x1f\x7f]+", "one line of text"
        ),
    }
    return {name: value for name, value in own.items() if value}


def _other_environment(variables: _Variables) -> dict[str, str]:
    other = {}
    for key, value in variables.mapping("environment").items():
        name = _text("A key of genv_environment", key, r"GENV_[A-Z0-9_]+", "an upper-case name that starts with GENV_")
        if name in _OWN_VARIABLES:
            raise Invalid(f"genv_environment has {name}. Set the role variable {name.lower()} instead.")
        if not is_blank(value):
            plain = int(value) if isinstance(value, bool) else value  # genv reads its switches as integers.
            other[name] = _text(f"genv_environment.{name}", plain, r"[^\x00-\x1f\x7f]+", "one line of text")
    return dict(sorted(other.items()))


def _enforce_arguments(variables: _Variables) -> list[str]:
    arguments = ["--interval", variables.whole("enforce_interval", 1, 86400, "10")]
    for rule, default in (("env_devices", True), ("env_memory", True), ("non_env_processes", False)):
        arguments.append(("--" if variables.flag(f"enforce_{rule}", default) else "--no-") + rule.replace("_", "-"))
    return arguments


def _quota(variables: _Variables) -> Quota:
    name = "genv_enforce_max_devices_for_user"
    by_user = {
        _text(f"A key of {name}", user, r"\w[\w.@-]*", "a user name"): parse_whole_number(
            most, f"{name}.{user}", 0, MOST_GPUS
        )
        for user, most in variables.mapping("enforce_max_devices_for_user").items()
    }
    everyone = variables.whole("enforce_max_devices_per_user", 0, MOST_GPUS)
    return Quota(int(everyone) if everyone else None, by_user)
