from __future__ import annotations

from typing import Any

from ..module_utils._power_cap import parse_cap
from ..plugin_utils import _fleet
from ..plugin_utils._controller_action import ControllerAction


class ActionModule(ControllerAction):
    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        names = [str(name) for name in variables["ansible_play_hosts_all"]]
        if args["question"] == "valid_cap":
            parse_cap(args.get("value"), "gpufleet_power_cap")
            return {}
        hosts = {name: variables["hostvars"][name] for name in names}
        if args["question"] == "budget":
            failed = sum(host.get("_gpufleet_stage") == "started" for host in hosts.values())
            return {"spent": _fleet.budget_spent(failed, len(hosts), args.get("value"))}
        summary = {"configure": _fleet.configure, "power_cap": _fleet.power_cap}[args["question"]](hosts)
        if self._task.check_mode:
            summary["lines"].insert(0, "Check mode: nothing was changed. A real run would end like this.")
        return summary
