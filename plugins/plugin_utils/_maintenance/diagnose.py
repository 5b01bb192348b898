"""What the playbook `diagnose` wants of the flow. A node that nothing may drain is tested in place, if it is idle."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Mapping

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import is_blank
from ...module_utils._diagnostics.request import BUILTIN, parse_request
from ...module_utils._maintenance import steps
from ...module_utils._maintenance.scheduler import NONE
from .options import Host, Options
from .work import Work, new_run, site_files

DIAGNOSE = "diagnose"
_TASKS = Path(__file__).resolve().parents[3] / "playbooks/internal/tasks/diagnose_drained.yml"
# Seven MIG instances take their turns, and DCGM's other tests can take two hours.
_TURNS, _BESIDE_STRESS = 7, 3 * 3600
# By the module's option.
_VARIABLES = {
    "gpus": "gpufleet_diagnose_gpus",
    "level": "gpufleet_diagnose_level",
    "tests": "gpufleet_diagnose_tests",
    "engine": "gpufleet_diagnose_engine",
    "duration": "gpufleet_diagnose_duration",
    "floors": "gpufleet_diagnose_floors",
    "min_pcie_width": "gpufleet_diagnose_min_pcie_width",
}


def work(host: Host, options: Options, request: Mapping[str, Any]) -> Work:
    given = _module_options(host)
    try:
        asked = parse_request(given)
    except Invalid as error:
        raise Invalid(f"In the variables gpufleet_diagnose_*: {error}") from error
    drains = options.drain_ok and (options.scheduler != NONE or bool(options.before))
    todo = (steps.DRAIN, steps.WAIT, *([steps.BEFORE] if drains and options.before else []), DIAGNOSE)
    stress = asked.duration if "stress" in asked.tests else 0
    run = new_run(options, DIAGNOSE, "gpufleet: diagnose", todo)._replace(work_seconds=stress)
    settings = options.settings()
    if not drains:
        run, settings = run._replace(scheduler=NONE, consent=True), settings._replace(only_idle=True)
    shown = {**given, "engine": asked.engine, "level": asked.level, "duration": stress and f"{stress:g}s"}
    tests = {
        "options": {name: value for name, value in shown.items() if value or (name == "gpus" and value == 0)},
        # With stress, the module runs without the connection, and is asked for its result.
        "limit": math.ceil(stress and _TURNS * stress + _BESIDE_STRESS),
        "pause": math.ceil(min(max(stress / 10, 2), 60)),
    }
    files = {**site_files(options), DIAGNOSE: str(_TASKS)}
    return Work(run, settings, files, story="test its GPUs", told={"in_place": not drains, "tests": tests})


def _module_options(host: Host) -> dict[str, Any]:
    values = {option: host.variable(variable) for option, variable in _VARIABLES.items()}
    given = {name: value for name, value in values.items() if not is_blank(value)}
    health = host.variable("gpufleet_health")
    if isinstance(health, dict) and str(given.get("engine", BUILTIN)).strip().lower() == BUILTIN:
        given.setdefault("min_pcie_width", health.get("min_pcie_width"))
    return {"level": "medium", **given}
