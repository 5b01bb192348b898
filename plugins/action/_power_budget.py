"""The controller's part of the playbook power_budget. Results are read by the names of their variables."""

from __future__ import annotations

from typing import Any

from ..module_utils._base.errors import Invalid, mark_unchanged_on_error
from ..plugin_utils._actions.controller_action import ControllerAction
from ..plugin_utils._power.budgets import VARIABLE, parse_budgets
from ..plugin_utils._power.plan import plan_budgets
from ..plugin_utils._rollout.outcome import failure
from ..plugin_utils._rollout.summary import by_message


class ActionModule(ControllerAction):
    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        hosts = {str(name): variables["hostvars"][name] for name in variables["ansible_play_hosts_all"]}
        if args["operation"] == "confirm":
            results = {name: host.get(args["results"]) for name, host in hosts.items()}
            return {"unconfirmed": [name for name, result in results.items() if failure("lower", result)]}
        with mark_unchanged_on_error():
            # Each group's own variables may hold its budget.
            budgets = parse_budgets([args.get("budgets"), *(host.get(VARIABLE) for host in hosts.values())])
            if args["operation"] == "check":
                return {}
            results = {name: host.get(args["results"]) for name, host in hosts.items()}
            unread = {name: row["message"] for name, result in results.items() if (row := failure("read", result))}
            readings = {name: None if name in unread else result for name, result in results.items()}
            try:
                return dict(plan_budgets(budgets, variables["groups"], readings))
            except Invalid as error:  # There will be no summary to say why.
                error.message += "".join(f" Could not read {line.rstrip('.')}." for line in by_message(unread))
                raise
