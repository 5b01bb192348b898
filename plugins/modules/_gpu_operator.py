#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_operator
short_description: Run an operation of the gpu_operator role (private)
version_added: 1.0.0
description:
  - Private to the C(gpu_operator) role. It may change in any release.
  - It runs on the controller, as an action plugin.
author: The gpufleet.nvidia maintainers (@gpufleet)
requirements:
  - The Python package kubernetes, unless the state is C(rendered)
  - Helm 3 or 4, and kubernetes.core 6.6.0 or newer, except on OpenShift
attributes:
  check_mode:
    description: Lists what would change.
    support: full
  diff_mode:
    description: Shows each object before and after.
    support: full
options:
  operation:
    description: V(apply) makes the changes, and V(wait) awaits them. V(check_mig) asks who owns MIG on this host.
    type: str
    choices: [apply, wait, check_mig]
    required: true
  settings:
    description: The role's variables, without their prefix.
    type: dict
    default: {}
  applied:
    description: For V(wait), what V(apply) returned under that name.
    type: dict
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `changes`, `summary` (gpu_operator_result), `wait`, `applied` and `not_ready`"
