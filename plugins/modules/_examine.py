#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _examine
short_description: Check a host's inventory and its health for a playbook
description:
  - Private to this collection's playbooks. It reads the host's variables itself, and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  playbook:
    description: For V(remove) and V(slurm) it only makes sure that the host answers.
    type: str
    choices: [health, site, remove, slurm]
    required: true
  targeted:
    description: False for a host of Slurm that takes part only for its copy of slurm.conf.
    type: bool
    default: true
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _rollout.examine.Examination"
