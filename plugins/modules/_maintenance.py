#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _maintenance
short_description: Take a node out of service and back
description:
  - Private to the role C(gpufleet.nvidia._maintenance). It may change in any release.
  - Its action reads the host's variables and fills in these options. A task gives C(request), and may give
    C(plan_only), C(goes_on), C(confirms) and C(failure).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  operation:
    description:
      - V(look) says how a run would begin. V(begin) and V(go_on) do the steps up to the next that is the caller's.
      - V(confirm) fails unless the node is still this run's, drained and empty.
      - V(join) gives the open record a scheduler, for a drain inside the site's own tasks.
      - V(wait) only waits for Slurm's jobs, and V(check_mig) fails where Slurm could not schedule the policy's MIG.
    type: str
    choices: [look, begin, go_on, confirm, join, wait, check_mig]
    required: true
  run:
    description: What this run wants of the node.
    type: dict
    required: true
  settings:
    description: How the steps are done.
    type: dict
    required: true
  outcome:
    description: How the step went that the caller was given.
    type: dict
  failure:
    description: For V(begin), why the caller's own work has failed.
    type: str
    default: ""
  ended_run:
    description: A run whose claim on the node is void, because its process has ended.
    type: str
    default: ""
  wait_seconds:
    description: How long this call may wait for jobs.
    type: float
    default: 0
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# plugin_utils._maintenance.result.HostResult, from the action"

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.node import Node, Settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.operations import operate


def run(module: GpuModule) -> dict[str, Any]:
    params = module.params
    node = Node(Settings.from_json(params["settings"]), module.nvml_options, params["wait_seconds"])
    return {**operate(node, params), "changed": False}


def main() -> None:
    module = GpuModule(
        {
            "operation": {
                "type": "str",
                "choices": ["look", "begin", "go_on", "confirm", "join", "wait", "check_mig"],
                "required": True,
            },
            "run": {"type": "dict", "required": True},
            "settings": {"type": "dict", "required": True},
            "outcome": {"type": "dict"},
            "failure": {"type": "str", "default": ""},
            "ended_run": {"type": "str", "default": ""},
            "wait_seconds": {"type": "float", "default": 0},
        }
    )
    module.finish(lambda: run(module))


if __name__ == "__main__":
    main()
