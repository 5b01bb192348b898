from __future__ import annotations

from typing import Any

from ..module_utils._errors import Invalid
from ..module_utils._text import shown
from ..plugin_utils._controller_action import ControllerAction


class ActionModule(ControllerAction):
    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        if "gpufleet_hosts" not in self._task.get_variable_manager().extra_vars:
            for name in variables["ansible_play_hosts_all"]:
                if "gpufleet_hosts" in variables["hostvars"][name]:
                    raise Invalid(
                        f"gpufleet_hosts is set in the inventory (for {name}), where Ansible ignores it when it picks "
                        "a play's hosts. Give it as an extra variable: -e gpufleet_hosts=PATTERN. Nothing was changed."
                    )
        if not int(args["matches"]):
            groups = ", ".join(sorted(name for name, hosts in variables["groups"].items() if hosts)[:20]) or "none"
            raise Invalid(
                f"No host matches {shown(args['pattern'])}. Put the hosts in the group gpu, or name them with "
                f"-e gpufleet_hosts=PATTERN. The inventory's groups: {groups}. Nothing was changed."
            )
        return {}
