#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _diagnose_report
short_description: Write the acceptance report on the controller (private)
description:
  - Writes C(diagnose.json) and C(diagnose.html) from what the hosts have registered. Run it once.
  - It is private to the playbook C(gpufleet.nvidia.diagnose), and may change in any release.
version_added: 1.1.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  run:
    description: The state of the run. Without it, only O(tolerance) is checked.
    type: dict
  dest:
    description: The folder to write to. If it is blank, C(gpufleet-report) in the working directory.
    type: path
  tolerance:
    description: How many percent a GPU may lie below like boards, and below its own past.
    type: raw
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `Result` in the action of this name"
