#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _power_share
short_description: Read or set a node's share of the power budgets
description:
  - Private to the playbook C(gpufleet.nvidia.power_budget).
  - Its results are the types C(NodeReading) and C(ShareResult) of C(module_utils/_power/budget.py).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  operation:
    description:
      - V(read) tells what the controller needs to share the budgets out.
      - V(lower) stores the lower of each GPU's old and new share, and reads the limits back.
      - V(finish) stores the new shares, and raises the GPUs to them.
    type: str
    choices: [read, lower, finish]
    required: true
  share:
    description: The type C(HostShare) of C(plugin_utils/_power/plan.py). With no groups, the node's share is removed.
    type: dict
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = r"""
- name: Read the GPUs' limits
  gpufleet.nvidia._power_share:
    operation: read
"""

RETURN = ""

from typing import Any, Mapping

from ..module_utils._ansible.gpu_module import GpuModule
from ..module_utils._base.maintenance_record import out_of_service
from ..module_utils._power import budget


def work(module: GpuModule) -> Mapping[str, Any]:
    params = module.params
    if params["operation"] == "read":
        return budget.read(module.nvml_options)
    operation = budget.lower if params["operation"] == "lower" else budget.finish
    return operation(params["share"]["groups"], params["share"]["shares"], module.nvml_options, module.check_mode)


def main() -> None:
    operation = {"type": "str", "choices": ["read", "lower", "finish"], "required": True}
    module = GpuModule({"operation": operation, "share": {"type": "dict"}})
    module.finish(lambda: {**work(module), "out_of_service": out_of_service()})


if __name__ == "__main__":
    main()
