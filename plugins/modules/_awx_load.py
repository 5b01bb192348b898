#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _awx_load
short_description: Load the collection's templates, workflows and schedule into AWX (private)
description:
  - Creates or updates the project C(gpufleet) and all that C(plugin_utils/_awx/objects.yml) describes.
  - It runs on the controller, and reads E(CONTROLLER_HOST), E(CONTROLLER_VERIFY_SSL), and E(CONTROLLER_OAUTH_TOKEN) or
    E(CONTROLLER_USERNAME) and E(CONTROLLER_PASSWORD), from the environment of C(ansible-playbook).
  - It is private to the playbook C(gpufleet.nvidia.awx), and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  inventory:
    description: The AWX inventory that the templates run on.
    type: str
    required: true
  organization:
    description: The organization that owns what is loaded.
    type: str
    default: Default
  credentials:
    description: Credentials for the templates that log in to hosts.
    type: list
    elements: str
  kubernetes_credential:
    description: The credential for the GPU Operator's template, and for those that can drain.
    type: str
  scm_url:
    description: The Git address of this collection. It is needed unless the project exists.
    type: str
  scm_branch:
    description: The branch, tag or commit.
    type: str
  scm_credential:
    description: The credential for the Git server.
    type: str
  image:
    description: The image of an execution environment, which becomes the project's default.
    type: str
attributes:
  check_mode:
    description: Can run in check mode and report what would change.
    support: full
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `changes`: what was done, or in check mode would be"
