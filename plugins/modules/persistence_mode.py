#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: persistence_mode
short_description: Turn the persistence mode of NVIDIA GPUs on or off
description:
  - With persistence mode on, the driver keeps a GPU's settings while no program uses it.
  - The mode is read from the driver, whatever the state of C(nvidia-persistenced). It is off again after a reboot.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  enabled:
    description: V(true) or V(false). V(yes), V(on) and V(Enabled) count too. Blank leaves the mode alone.
    type: raw
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
"""

EXAMPLES = r"""
- name: Keep settings while the GPUs are idle
  gpufleet.nvidia.persistence_mode:
    enabled: true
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
    run_setting("persistence_mode", option="enabled")


if __name__ == "__main__":
    main()
