#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: power_limit
short_description: Set the power limit of NVIDIA GPUs
description:
  - Sets the power management limit. An emergency cap from M(gpufleet.nvidia.power_cap) bounds it.
  - The setting is lost at a reboot or driver reload. Without persistence mode it is also lost when the GPU's last
    client leaves, and the module warns of that.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  limit:
    description:
      - Watts (V(300), V(300 W)), a share of the board's default limit (V(80%)), V(min), V(max) or V(default).
      - Blank leaves the limit alone.
    type: raw
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.power_cap
"""

EXAMPLES = r"""
- name: Limit every GPU to 90% of its default
  gpufleet.nvidia.power_limit:
    limit: 90%

- name: Limit the A100s to 300 W
  gpufleet.nvidia.power_limit:
    gpus: name:*A100*
    limit: 300
"""

RETURN = r"""
changes:
  description: The changes, as M(gpufleet.nvidia.gpu_config) returns them. Its other keys are returned too.
  returned: success
  type: list
  elements: dict
unsupported:
  description: The C(index), C(uuid), C(setting) and C(reason) of each setting that a board lacks.
  returned: success
  type: list
  elements: dict
reboot_required:
  description: Whether a wanted mode is still pending.
  returned: success
  type: bool
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.policy_module import run_setting


def main() -> None:
    run_setting("power_limit", option="limit")


if __name__ == "__main__":
    main()
