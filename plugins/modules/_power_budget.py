#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _power_budget
short_description: Share power budgets among the hosts of a play
description:
  - Private to the playbook C(gpufleet.nvidia.power_budget). It runs on the controller.
  - Its plan is the type C(BudgetPlan) of C(plugin_utils/_power/plan.py).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  operation:
    description:
      - V(check) refuses bad budgets before any host is touched.
      - V(plan) gives each host its share.
      - V(confirm) lists the hosts whose lowering was not read back.
    type: str
    choices: [check, plan, confirm]
    required: true
  budgets:
    description: The play's C(gpufleet_power_budgets). The hosts' own are added to it.
    type: raw
  results:
    description: The name of the variable in which each host has the result of the step before.
    type: str
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
"""

EXAMPLES = r"""
- name: Check the budgets
  gpufleet.nvidia._power_budget:
    operation: check
    budgets: {rack12: 40kW}
"""

RETURN = ""
