#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _rollout
short_description: Follow the hosts of a playbook through its steps
description:
  - Private to this collection's playbooks. It runs on the controller, and may change in any release.
  - Each operation is a method of the action plugin, whose parameters are its further options.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  operation:
    description:
      - The checks refuse bad input before any host is touched.
      - V(start) makes the state of a run from the results of its first play.
      - V(admit) says which hosts of a batch take a step, and V(record) enters how that went.
      - V(report) gives the summary, what to publish, and the hosts that fail.
    type: str
    choices: [check_target, check_cap, start, admit, record, report]
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `run`: _rollout.run.State"
