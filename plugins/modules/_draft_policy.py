#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _draft_policy
short_description: Write the draft of a fleet's policy on the controller (private)
description:
  - Run it once. It is private to the playbook C(gpufleet.nvidia.draft_policy), and may change in any release.
version_added: 1.1.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  run:
    description: The state of the run.
    type: dict
  dest:
    description: The folder that gets C(draft/). If it is blank, C(gpufleet-report) in the working directory.
    type: path
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `Result` in the action of this name"
