"""What the playbooks ask about all hosts of a run. Only this file reads Ansible's variables, and by the names given."""

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._base.errors import Invalid, mark_unchanged_on_error
from ..module_utils._base.values import quoted
from ..module_utils._power.options import parse_cap, parse_duration
from ..plugin_utils._actions.controller_action import ControllerAction, plain
from ..plugin_utils._rollout.approval import bind_to_check
from ..plugin_utils._rollout.outcome import failure
from ..plugin_utils._rollout.playbooks import PLAYBOOKS
from ..plugin_utils._rollout.run import Admission, Inventory, Report, Run, Settings, State

# Ansible loads a routed action in each host's worker anew, unless its main process has it. Every playbook starts here.
from . import _nvml  # noqa: F401


class ActionModule(ControllerAction):
    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        self.variables = variables
        self.inventory = Inventory(variables["groups"], variables["hostvars"])
        options = dict(args)
        return dict(getattr(self, options.pop("operation"))(**options))

    def check_target(self, pattern: Any, matches: Any) -> dict[str, Any]:
        if not self._may_be_extra_variable("gpufleet_hosts"):
            for name in self.variables["ansible_play_hosts_all"]:
                if "gpufleet_hosts" in self.inventory.hostvars[name]:
                    raise Invalid(
                        f"gpufleet_hosts is set in the inventory (for {name}), where Ansible ignores it when it picks "
                        "a play's hosts. Give it as an extra variable: -e gpufleet_hosts=PATTERN.",
                        unchanged=True,
                    )
        if not int(matches):
            groups = ", ".join(sorted(name for name, hosts in self.inventory.groups.items() if hosts)[:20]) or "none"
            raise Invalid(
                f"No host matches {quoted(pattern)}. Put the hosts in the group gpu, or name them with "
                f"-e gpufleet_hosts=PATTERN. The inventory's groups: {groups}.",
                unchanged=True,
            )
        return {}

    def _may_be_extra_variable(self, name: str) -> bool:
        """Ansible has no public way to tell. If this one goes, the check passes."""
        try:
            return name in self._task.get_variable_manager().extra_vars
        except AttributeError:
            return True

    def check_cap(self, cap: Any, duration: Any) -> dict[str, Any]:
        with mark_unchanged_on_error():
            if parse_cap(cap, "gpufleet_power_cap"):
                parse_duration(duration, "gpufleet_power_cap_for")
        return {}

    def start(self, playbook: str, results: Mapping[str, str], settings: Settings) -> dict[str, State]:
        names = [str(name) for name in self.variables["ansible_play_hosts_all"]]
        settings = plain({**settings, "check_mode": self._task.check_mode})
        with mark_unchanged_on_error():
            run = PLAYBOOKS[playbook].start(names, settings, self.inventory)
            bind_to_check(run, self.variables)
        alive = set(self.variables["ansible_play_hosts"])
        for name in names:
            host = self.inventory.hostvars[name]
            for step, variable in results.items():
                result = plain(host.get(variable))
                # A host that has left the play can have the result of an earlier playbook.
                if name in alive or failure(step, result):
                    run.judge(name, step, result)
                else:
                    run.drop(name)
        run.rehearse()
        return {"run": run.state()}

    def admit(self, run: State, step: str) -> Admission:
        return self._resume(run).admit(step, [str(name) for name in self.variables["ansible_play_batch"]])

    def record(self, run: State, admission: Admission, result: str, note: str) -> dict[str, State]:
        resumed, admission = self._resume(run), plain(admission)
        step, alive = admission["step"], set(self.variables["ansible_play_batch"])
        for name in admission["batch"]:
            if name in admission["passed_over"]:
                resumed.enter(name, step, admission["passed_over"][name])
                continue
            resumed.begin(name, step)
            if name not in alive:
                resumed.drop(name, step)
                continue
            host = self.inventory.hostvars[name]
            noted = host.get(note, {})
            error = plain(noted["result"]) if noted.get("admission") == admission["id"] else None
            resumed.judge(name, step, plain(host.get(result)), error)
        return {"run": resumed.state()}

    def report(self, run: State) -> Report:
        return self._resume(run).report()

    def _resume(self, state: State) -> Run:
        return PLAYBOOKS[state["playbook"]].resume(plain(state), self.inventory)
