"""A host's variables, read and checked. A playbook may plan without a role, so the defaults stand here too."""

from __future__ import annotations

import os
from typing import Any, Mapping, Protocol

from ...module_utils._base.durations import DAY, duration
from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import did_you_mean, is_blank, parse_boolean, parse_choice, parse_whole_number, quoted
from ...module_utils._health.options import parse_options
from ...module_utils._maintenance import verify
from ...module_utils._maintenance.node import Settings
from ...module_utils._maintenance.scheduler import KUBERNETES, NONE, SLURM
from ...module_utils._maintenance.slurm import SlurmOptions
from ...module_utils._policy.boot_units import UnitOptions
from ...module_utils._policy.converge import Desired
from ...module_utils._policy.merge import merged_policy
from ...module_utils._policy.stored import ApplyOptions
from ...module_utils._slurm import node_state
from ...module_utils._slurm.conf import hostlist
from ...module_utils._slurm.gres import choices, plan
from ...module_utils._slurm.gres.options import configless
from .._actions.command import desired_command

AUTO = "auto"
OPERATOR_DRIVER = "/run/nvidia/driver"
OPERATOR_DRIVER_WAIT = 600
KUBERNETES_DRAIN_SECONDS = 600
LONGEST_DRAIN = 365 * DAY
_GROUPS = {"slurm_node": SLURM, "gpu_operator": KUBERNETES}


class Host(Protocol):
    @property
    def check_mode(self) -> bool: ...

    def variable(self, name: str) -> Any: ...

    def call(self, module: str, arguments: Mapping[str, Any]) -> dict[str, Any]: ...


class Options:
    def __init__(self, host: Host) -> None:
        self._variable = host.variable
        self.name: str = host.variable("inventory_hostname")
        self.drain_ok = self.consent("gpufleet_drain_ok", "gpu_config_drain_ok")
        self.reboot_ok = self.consent("gpufleet_reboot_ok", "gpu_config_reboot_ok")
        self.may_drain = host.variable("_gpufleet_may_drain") is None or self.switch("_gpufleet_may_drain")
        self.before = self.task_file("gpu_config_before_disruption")
        self.after = self.task_file("gpu_config_after_disruption")
        self.library_path: str | None = host.variable("gpu_config_library_path") or None
        self.operator_driver = (self.library_path or "").startswith(OPERATOR_DRIVER)
        self.verify = parse_choice(host.variable("gpufleet_verify"), "gpufleet_verify", verify.LEVELS, verify.HEALTH)
        self.released = self.name in self._hosts("gpufleet_release")
        self.driver_wait = self.number("gpu_config_driver_wait", 120, most=3600)

        stated = parse_choice(
            host.variable("gpufleet_scheduler"), "gpufleet_scheduler", (AUTO, SLURM, KUBERNETES, NONE), AUTO
        )
        stated = parse_choice(host.variable("gpu_config_drain"), "gpu_config_drain", (SLURM, KUBERNETES), stated)
        groups = host.variable("group_names") or ()
        self.is_auto = stated == AUTO
        # What puts jobs on the host, whether or not this run may drain it.
        self.scheduler = next((_GROUPS[name] for name in _GROUPS if name in groups), NONE) if self.is_auto else stated

    def consent(self, fleet_name: str, role_name: str) -> bool:
        """A survey's answer wins over the inventory's, unless it is blank."""
        return self.switch(role_name if is_blank(self._variable(fleet_name)) else fleet_name)

    def switch(self, name: str, default: bool = False) -> bool:
        return parse_boolean(self._variable(name), name, default)

    def number(self, name: str, default: int, most: int | None = None) -> int:
        return parse_whole_number(self._variable(name), name, most=most, default=default)

    def task_file(self, name: str) -> str | None:
        path = self._variable(name)
        if path and not (isinstance(path, str) and os.path.isfile(path)):
            raise Invalid(f"{name} is {quoted(path)}. Allowed: the full path of a task file that exists.")
        return os.path.abspath(path) if path else None

    def _hosts(self, name: str) -> list[str]:
        """Ranges count too, as a summary prints them."""
        value = self._variable(name) or []
        if not isinstance(value, (str, list)):
            raise Invalid(f"{name} is {quoted(value)}. Allowed: a list of inventory names.")
        hosts = hostlist.expand(value if isinstance(value, str) else ",".join(map(str, value)))
        known = set(self._variable("groups")["all"]) if hosts else set()
        for host in hosts:
            if host not in known:
                raise Invalid(
                    f"{name} is {quoted(value)}, and the inventory has no host {quoted(host)}."
                    f"{did_you_mean(host, known)} Allowed: a list of inventory names."
                )
        return hosts

    @property
    def drains_with(self) -> str:
        """`auto` drains only with consent. Without, it goes on as on a host that has no scheduler."""
        return NONE if self.is_auto and not self.drain_ok else self.scheduler

    @property
    def may_disrupt(self) -> bool:
        return self.drains_with == NONE or self.drain_ok

    @property
    def only_idle(self) -> bool:
        """Nothing would empty the node, and nobody has said that its jobs may be lost."""
        return self.is_auto and self.drains_with == NONE and not self.before

    @property
    def slurm_reboots(self) -> bool:
        if self.drains_with != SLURM:
            return False
        name = "slurm_gres_drain_mode"
        return parse_choice(self._variable(name), name, ("wait", "reboot_asap"), "wait") == "reboot_asap"

    def drain_seconds(self, scheduler: str) -> int:
        stated = self._variable("gpufleet_drain_timeout")
        if not is_blank(stated):
            return round(duration(stated, "gpufleet_drain_timeout", 0, LONGEST_DRAIN))
        if scheduler == KUBERNETES:
            return self.number("gpu_operator_drain_timeout", KUBERNETES_DRAIN_SECONDS)
        return self.number("slurm_gres_drain_timeout", node_state.DRAIN_SECONDS)

    def desired(self) -> Desired:
        """What the role gpu_config is to bring about."""
        persist, image = self.switch("gpu_config_persist", True), self.switch("gpu_config_image")
        apply = ApplyOptions(
            policy=merged_policy(self._variable("gpu_config_policy"), self._variable("gpu_config_host_policy")),
            power_limit=self._variable("gpufleet_power_limit"),
            persist=persist,
            image=image,
            waits_for_jobs=self.is_auto or self.scheduler != NONE or bool(self.before),
            reboot_ok=self.reboot_ok and self.may_disrupt,
        )
        minutes = self.number("gpu_config_timer_minutes", 0, most=10080)
        units = UnitOptions(self.driver_wait, minutes, self.operator_driver, self.slurm_reboots, image)
        library_path = self._variable("node_tool_library_path") or self.library_path
        expected, health = self._variable("gpufleet_expected_gpus"), self._variable("gpufleet_health")
        return Desired(apply, units, desired_command(expected, health, library_path) if persist else None)

    def settings(self, desired: Desired | None = None) -> Settings:
        """Without `desired`, the node gets its stored policy back."""
        health = self._variable("gpufleet_health")
        parse_options(health)
        expected = self._variable("gpufleet_expected_gpus")
        return Settings(
            desired=desired or Desired(ApplyOptions(persist=False), UnitOptions(), None),
            slurm=self.slurm(),
            is_slurm_node=self.scheduler == SLURM,
            only_idle=self.only_idle,
            verify=self.verify,
            health={**({} if is_blank(expected) else {"expected_gpus": expected}), **(health or {})},
            driver_wait=max(self.driver_wait, OPERATOR_DRIVER_WAIT if self.operator_driver else 0),
        )

    def slurm(self) -> SlurmOptions:
        usual = SlurmOptions()
        return SlurmOptions(
            path=self._variable("slurm_gres_conf") or usual.path,
            prefix=self._variable("slurm_gres_prefix") or None,
            node=str(self._variable("slurm_gres_node_name") or "").strip(),
            guesses=[self.name, self._variable("inventory_hostname_short")],
            configless=configless(self._variable("slurm_gres_layout")),
            autodetect=choices.one_of(
                self._variable("slurm_gres_autodetect"), "slurm_gres_autodetect", plan.AUTODETECT
            ),
            register_seconds=self.number("slurm_gres_register_timeout", 0) or usual.register_seconds,
        )
