"""The variables of the role dcgm, as its module takes them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Callable

from ...module_utils._base.edits import Edits, File
from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import is_blank, parse_boolean, parse_choice, quoted
from . import counters, dashboard

Variable = Callable[[str], Any]
_FOR_THE_NODE = (
    "version",
    "exporter_version",
    "cuda",
    "manage_repository",
    "repository",
    "key_url",
    "exporter_address",
)


def module_options(variable: Variable) -> dict[str, Any]:
    has_exporter = parse_boolean(variable("dcgm_exporter"), "dcgm_exporter", True)
    return {
        **{name: variable(f"dcgm_{name}") for name in _FOR_THE_NODE},
        "counters": counters.document(_counters(variable)) if has_exporter else "",
    }


def _counters(variable: Variable) -> counters.Counters:
    items = variable("dcgm_counters") or []
    if not isinstance(items, list):
        raise Invalid(f"dcgm_counters is {quoted(items)}. Allowed: a list of DCGM fields.")
    mode = parse_choice(variable("dcgm_counters_mode"), "dcgm_counters_mode", ("extend", "replace"), "extend")
    # Which fields the installed release knows shows when the exporter starts.
    chosen = counters.read_counters(items, mode == "extend", True, "dcgm")
    missing = dashboard.missing_from(chosen)
    if missing and not is_blank(variable("dcgm_dashboard_file")):
        raise Invalid(
            f"The dashboard needs metrics that dcgm_counters does not give: {', '.join(missing)}. "
            "Add them, or leave dcgm_dashboard_file unset."
        )
    return chosen


def dashboard_edits(variable: Variable) -> Edits:
    """The dashboard for Grafana, as a file on the controller."""
    path = variable("dcgm_dashboard_file")
    content = f"{json.dumps(dashboard.grafana(), indent=2)}\n".encode()
    return Edits({} if is_blank(path) else {Path(str(path)).expanduser().absolute(): File(content)})
