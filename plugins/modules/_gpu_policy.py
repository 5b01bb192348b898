#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_policy
short_description: Apply a policy and keep it on the node
description:
  - Private to the role C(gpufleet.nvidia.gpu_config). It may change in any release.
  - Its action reads the host's variables and fills in these options. A task gives only O(state), or C(plan_only).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  state:
    description: V(absent) removes the stored policy and the units.
    type: str
    choices: [present, absent]
    default: present
  desired:
    description: The policy, how to apply it, the units, and the digest of the gpufleet command.
    type: dict
  released:
    description: A node that is out of service is only to be returned, so its GPUs are left alone.
    type: bool
    default: false
  slurm:
    description: For a Slurm node, how to ask whether release 1.0.0 has left it drained.
    type: dict
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# plugin_utils._maintenance.result.HostResult, from the action"

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record as records
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import (
    GpuFleetError,
    Invalid,
    mark_unchanged_on_error,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.boot_units import remove_units
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.converge import Converged, Desired, converge
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.stored import (
    Applied,
    empty_report,
    remove_stored,
    sets_mig,
)


def remove(check: bool) -> dict[str, Any]:
    records.refuse_removal()
    with mark_unchanged_on_error():
        remove_stored(check=True)  # A newer release's file stops the removal before the units go.
    units = remove_units(check)
    removed, warnings = remove_stored(check)
    return {**units, "changed": units["changed"] or removed, "warnings": warnings}


def apply(module: GpuModule) -> dict[str, Any]:
    desired = Desired.from_json(module.params["desired"])
    nvml_options = module.nvml_options
    if desired.apply.policy:  # The inventory is the truth, also where it has no library_path any more.
        nvml_options = nvml_options._replace(library_path=module.params["library_path"] or None)
    found = records.out_of_service()
    adopted = None
    if not found and module.params["slurm"]:
        from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.old_drain import adopt

        adopted = adopt(module.params["slurm"], module.check_mode)
        found = records.summary(adopted) if adopted else None
    try:
        with mark_unchanged_on_error():
            record = records.load()
        kept_off = record is not None and (record.clients_stopped or module.params["released"])
        done = (
            Converged(Applied(empty_report(), {})) if kept_off else converge(desired, nvml_options, module.check_mode)
        )
    except GpuFleetError as error:
        error.result.update(out_of_service=found, bad_input=isinstance(error, Invalid))
        raise
    plan: dict[str, Any] = dict(done.applied.report)
    return {
        "changed": plan["changed"] or done.units_changed or done.needs_command,
        "notes": plan.pop("warnings"),
        "diff": [plan.pop("diff"), *done.units_diff],
        "plan": plan,
        "disruptive": done.applied.disruptive,
        "repartitions": done.applied.repartitions,
        "reboots": done.applied.reboot,
        "has_policy": kept_off or bool(done.applied.policy),
        "sets_mig": sets_mig(done.applied.policy),
        "needs_command": done.needs_command,
        "kept_off": kept_off,
        "adopted": adopted is not None,
        "out_of_service": found,
    }


def main() -> None:
    module = GpuModule(
        {
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "desired": {"type": "dict"},
            "released": {"type": "bool", "default": False},
            "slurm": {"type": "dict"},
        }
    )
    module.finish(lambda: remove(module.check_mode) if module.params["state"] == "absent" else apply(module))


if __name__ == "__main__":
    main()
