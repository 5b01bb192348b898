from __future__ import annotations

from typing import Any, TypedDict

from ..module_utils._base.values import parse_boolean
from ..plugin_utils._actions.controller_action import ControllerAction, plain, report_folder
from ..plugin_utils._audit import outcome, parts, report


class Result(TypedDict):
    files: list[str]
    summary: list[str]
    stats: dict[str, Any]
    upload: bool  # The report is a whole one, and so fit to be copied to where people read it.
    verdict: str  # Why a strict audit fails. Empty if it does not.


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset(("dest", "register_name", "reports", "strict", "slice"))

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> Result:
        strict = outcome.parse_strict(args.get("strict"))
        sliced = parse_boolean(args.get("slice"), "gpufleet_audit_slice", default=False)
        hosts = [str(name) for name in variables["ansible_play_hosts_all"]]
        if args.get("register_name"):
            results = {name: variables["hostvars"][name].get(args["register_name"]) for name in hosts}
            rows, cards = report.from_results(plain(results))
        else:
            rows, cards = parts.merge(parts.collect(variables, args.get("reports")), hosts)
        built = report.build(rows, cards, fleet=variables["groups"].get("gpu", ()))
        folder = report_folder(args.get("dest"))
        files = outcome.write(built, folder)
        return {
            "files": [str(path) for path in files],
            "summary": [
                outcome.headline(built),
                *outcome.details(built, variables["hostvars"]),
                f"Report: {files[-1]}",
            ],
            "stats": {"gpufleet_audit": outcome.by_host(built), **(parts.pack(built) if sliced else {})},
            "upload": not sliced,
            "verdict": "" if sliced else outcome.verdict(built, strict),
        }
