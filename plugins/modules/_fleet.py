#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet
short_description: Answer a question about all hosts of a play
description:
  - Private to the playbooks C(configure) and C(power_cap). It runs on the controller, and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  question:
    description: Whether the failure V(budget) is spent, whether O(value) is a V(valid_cap), or a playbook's summary.
    type: str
    choices: [budget, valid_cap, configure, power_cap]
    required: true
  value:
    description: The budget as a percentage, or the cap.
    type: raw
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
"""

EXAMPLES = r"""
- name: Sum up
  gpufleet.nvidia._fleet:
    question: configure
  run_once: true
"""

RETURN = r"""
spent:
  description: Whether more hosts have failed than the budget allows.
  returned: for V(budget)
  type: bool
hosts:
  description: Each host's C(status) and details.
  returned: for a summary
  type: dict
lines:
  description: The summary as text.
  returned: for a summary
  type: list
  elements: str
"""
