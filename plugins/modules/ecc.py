#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ecc
short_description: Turn ECC memory protection of NVIDIA GPUs on or off
description:
  - Sets the pending mode, which the board keeps and a reboot makes current.
  - A second run changes nothing, but RV(reboot_required) stays true until the current mode equals the pending one.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  enabled:
    description: V(true), V(false), or V(default) for the board's own default. Blank leaves the mode alone.
    type: raw
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.gpu_health_info
"""

EXAMPLES = r"""
- name: Turn ECC off on the first GPU, from the next reboot on
  gpufleet.nvidia.ecc:
    gpus: 0
    enabled: false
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
    run_setting("ecc", option="enabled")


if __name__ == "__main__":
    main()
