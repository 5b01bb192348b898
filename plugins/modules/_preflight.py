#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _preflight
short_description: Refuse a playbook's target that is empty or would be ignored
description:
  - Private to this collection's playbooks. It runs on the controller, and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  pattern:
    description: The target.
    type: raw
    required: true
  matches:
    description: How many hosts it matches.
    type: int
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
"""

EXAMPLES = r"""
- name: Check the target
  gpufleet.nvidia._preflight:
    pattern: gpu
    matches: "{{ groups.gpu | length }}"
"""

RETURN = r"""
#
"""
