from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..module_utils._errors import Invalid
from ..module_utils._text import boolean, is_blank, shown
from ..plugin_utils._audit import outcome, parts, report
from ..plugin_utils._controller_action import ControllerAction


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset(("dest", "register_name", "reports", "strict", "slice"))

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        strict = outcome.parse_strict(args.get("strict"))
        sliced = False if is_blank(args.get("slice")) else boolean(args["slice"])
        if sliced is None:
            raise Invalid(f"gpufleet_audit_slice is {shown(args['slice'])}. Allowed: true, false.")
        hosts = [str(name) for name in variables["ansible_play_hosts_all"]]
        if args.get("register_name"):
            # Through JSON, which leaves Ansible's lazy containers and tagged strings behind.
            results = {name: variables["hostvars"][name].get(args["register_name"]) for name in hosts}
            rows, cards = report.from_results(json.loads(json.dumps(results, default=str)))
        else:
            rows, cards = parts.merge(parts.collect(variables, args.get("reports")), hosts)
        built = report.build(rows, cards, fleet=variables["groups"].get("gpu", ()))
        folder = Path("gpufleet-report" if is_blank(args.get("dest")) else str(args["dest"])).expanduser().absolute()
        files = outcome.write(built, folder)
        return {
            "files": [str(path) for path in files],
            "summary": [outcome.headline(built), f"Report: {files[-1]}"],
            "stats": {"gpufleet_audit": outcome.by_host(built), **(parts.pack(built) if sliced else {})},
            "upload": not sliced,
            "verdict": "" if sliced else outcome.verdict(built, strict),
        }
