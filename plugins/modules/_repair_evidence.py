#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _repair_evidence
short_description: Collect the evidence of a fault
description:
  - Private to the role C(gpufleet.nvidia.gpu_repair), whose actions call it. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  options:
    description: How the node is to be repaired.
    type: dict
    required: true
  kept:
    description: The stages of the case whose evidence the controller has already.
    type: list
    elements: str
    default: []
  bug_report_seconds:
    description: The time limit for C(nvidia-bug-report.sh). V(0) leaves it out.
    type: float
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# stage, attempts, and module_utils._repair.evidence.Evidence unless that stage is kept"

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair import case as cases
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.evidence import collect, stage_of
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.options import RepairOptions


def run(module: GpuModule) -> dict[str, Any]:
    params, evidence = module.params, None
    case = cases.load(maintenance_record.load())
    if stage_of(case) not in params["kept"]:
        options = RepairOptions.from_json(params["options"])
        evidence = collect(module.nvml_options, options, params["bug_report_seconds"])
    return {"stage": stage_of(case), "attempts": case.attempts, "evidence": evidence, "changed": False}


def main() -> None:
    module = GpuModule(
        {
            "options": {"type": "dict", "required": True},
            "kept": {"type": "list", "elements": "str", "default": []},
            "bug_report_seconds": {"type": "float", "required": True},
        }
    )
    module.finish(lambda: run(module))


if __name__ == "__main__":
    main()
