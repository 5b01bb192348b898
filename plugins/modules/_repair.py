#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _repair
short_description: Say whether a node needs a repair, and which
description:
  - Private to the role C(gpufleet.nvidia.gpu_repair). It may change in any release.
  - Its action reads the host's variables and fills in these options. A task may give C(plan_only), or else C(planned)
    and C(ended).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  options:
    description: How the node is to be repaired.
    type: dict
    required: true
  slurm:
    description: Where to ask whether the node is drained.
    type: dict
  void_run:
    description: A run whose claim on the node does not count, because it is this one or has ended.
    type: str
    default: ""
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# plugin_utils._repair.result.RepairResult, from the action"

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.options import RepairOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.survey import survey


def run(module: GpuModule) -> dict[str, Any]:
    params = module.params
    options = RepairOptions.from_json(params["options"])
    found = survey(module.nvml_options, options, params["slurm"], params["void_run"], module.check_mode)
    return {"survey": found, "changed": False}


def main() -> None:
    module = GpuModule(
        {
            "options": {"type": "dict", "required": True},
            "slurm": {"type": "dict"},
            "void_run": {"type": "str", "default": ""},
        }
    )
    module.finish(lambda: run(module))


if __name__ == "__main__":
    main()
