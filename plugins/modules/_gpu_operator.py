#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_operator
short_description: Run a step of the gpu_operator role (private)
version_added: 1.0.0
description:
  - Private to the C(gpu_operator) role. It may change in any release.
  - It runs on the controller, as an action plugin.
author: The gpufleet.nvidia maintainers (@gpufleet)
requirements:
  - kubernetes.core 6.6.0 or newer, and the Python package kubernetes, unless the state is C(rendered)
  - Helm 3 or 4, except on OpenShift
attributes:
  check_mode:
    description: Lists what would change.
    support: full
  diff_mode:
    description: Shows each object before and after.
    support: full
options:
  step:
    description: V(apply) and V(wait) are the role's own. The others act on one node for the C(gpu_config) role.
    type: str
    choices: [apply, wait, drain, resume, check_mig]
    required: true
  settings:
    description: The role's variables, without their prefix.
    type: dict
    default: {}
  applied:
    description: For V(wait), the summary from V(apply).
    type: dict
  plan:
    description: For V(resume), what C(gpu_config) had planned.
    type: dict
"""

EXAMPLES = r"""
- name: Write the manifests
  gpufleet.nvidia._gpu_operator:
    step: apply
    settings: {state: rendered, output_dir: manifests}
"""

RETURN = r"""
changes:
  description: What was done, or is to be done.
  returned: always
  type: list
  elements: str
summary:
  description: What the role hands back as C(gpu_operator_result).
  returned: from V(apply) and V(wait)
  type: dict
wait:
  description: Whether V(wait) should follow.
  returned: from V(apply)
  type: bool
deferred:
  description: Whether pods are left on the node.
  returned: from V(drain)
  type: bool
not_ready:
  description: What was still awaited.
  returned: after a time-out
  type: list
  elements: str
"""
