"""Writes the report of the playbook `diagnose`, and gives each host its final status."""

from __future__ import annotations

from typing import Any, TypedDict

from ..plugin_utils._acceptance import page, report
from ..plugin_utils._acceptance.outliers import parse_tolerance
from ..plugin_utils._actions.controller_action import ControllerAction, plain, report_folder
from ..plugin_utils._rollout.diagnose import Diagnose
from ..plugin_utils._rollout.run import Inventory, State


class Result(TypedDict, total=False):
    run: State
    files: list[str]


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset(("run", "dest", "tolerance"))

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> Result:
        if "run" not in args:
            parse_tolerance(args["tolerance"])
            return {}
        state, hostvars = plain(args["run"]), variables["hostvars"]
        run = Diagnose.resume(state, Inventory(variables["groups"], hostvars))
        stops, answers = run.stops(), {}
        for name in run.rows:
            host = hostvars[name]
            plan, diagnosis, health = (
                plain(host.get(f"_gpufleet_{key}", {})) for key in ("plan", "diagnosis", "health")
            )
            answers[name] = report.Answers(plan.get("tests", {}).get("options", {}), diagnosis, health, stops.get(name))
        built = report.build(answers, parse_tolerance(args["tolerance"]))
        folder = report_folder(args.get("dest"))
        files = page.write(built, folder)
        run.conclude(built, str(files[-1]))
        return {"run": run.state(), "files": [str(path) for path in files]}
