"""Binds a real run to the check that someone approved: each host must have the variables that it had then.

A check publishes a digest for each host. AWX hands what a job published to the later steps of its workflow.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, Mapping

import yaml

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import parse_boolean
from .configure import Configure
from .run import Run
from .summary import fold

_SWITCH = "gpufleet_require_check"
_ROLE_DEFAULTS = Path(__file__).parents[3] / "roles/gpu_config/defaults/main.yml"
# Beside the role's own variables, these decide what a host is set to, and how it leaves service or returns.
_FLEET_VARIABLES = (
    "gpufleet_power_limit",
    "gpufleet_drain_ok",
    "gpufleet_reboot_ok",
    "gpufleet_scheduler",
    "gpufleet_release",
    "gpu_operator_drain_force",
    "gpu_operator_drain_wait_for_jobs",
)


def bind_to_check(run: Run, variables: Mapping[str, Any]) -> None:
    """After the plan, which only reads, and before the first change."""
    if not isinstance(run, Configure) or not parse_boolean(variables.get(_SWITCH), _SWITCH, False):
        return
    names = [*yaml.safe_load(_ROLE_DEFAULTS.read_bytes()), *_FLEET_VARIABLES]
    digests = {host: _digest(run.inventory.hostvars[host], names) for host in run.rows}
    if run.settings["check_mode"]:
        for host, row in run.rows.items():
            row["policy_digest"] = digests[host]
        return
    checked = {host: row.get("policy_digest") for host, row in (variables.get(run.published_as) or {}).items()}
    unchecked = [host for host in digests if not checked.get(host)]
    edited = [host for host in digests if checked.get(host) and checked[host] != digests[host]]
    problems = [f"The policy of {fold(edited)} has changed since the check."] if edited else []
    problems += [f"No check has covered {fold(unchecked)}."] if unchecked else []
    if problems:
        advice = f"With {_SWITCH}, a run applies only what its check showed. Start the workflow again."
        raise Invalid(" ".join([*problems, advice]))


def _digest(variables: Mapping[str, Any], names: list[str]) -> str:
    # Through JSON first, where all keys are text and so can be sorted.
    values = json.loads(json.dumps({name: variables.get(name) for name in names}, default=str))
    # Without the prefix, Ansible would read a digest that happens to have only digits back as a number.
    return "sha256:" + hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
