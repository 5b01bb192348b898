"""The controller's part of the playbook job_stats."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.controller_action import ControllerAction, report_folder
from ..plugin_utils._jobs import report


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset(("job", "begin", "end", "question", "register_name", "dest"))

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        if "question" not in args:
            return {"question": report.parse_question(args.get("job"), args.get("begin"), args.get("end"))._asdict()}
        hosts, hostvars = variables["ansible_play_hosts_all"], variables["hostvars"]
        results = {str(name): hostvars[name].get(args["register_name"], {}) for name in hosts}
        folder = report_folder(args.get("dest"))
        return {"lines": report.write(report.Question(**args["question"]), results, folder)}
