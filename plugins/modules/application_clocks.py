#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: application_clocks
short_description: Set the application clocks of NVIDIA GPUs
description:
  - Sets the pair of memory and graphics clocks at which jobs run. It must be one that the board lists.
  - Application clocks are deprecated from CUDA 13 on, and GeForce boards have none. Where the driver refuses or ignores
    them, the module says so. Use M(gpufleet.nvidia.locked_clocks) there.
  - Clocks that were set to the default pair cannot be told from clocks that were reset, although only the latter boost.
  - The setting is lost at a reboot or driver reload. Without persistence mode it is also lost when the GPU's last
    client leaves, and the module warns of that.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  clocks:
    description:
      - In MHz, as a mapping of C(memory) and C(graphics), or as text with memory first, such as V(1593,1410).
      - V(max) is the highest pair, and V(default) resets. Blank leaves the clocks alone.
    type: raw
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.locked_clocks
"""

EXAMPLES = r"""
- name: Run the A100s at fixed clocks
  gpufleet.nvidia.application_clocks:
    gpus: name:*A100*
    clocks: {memory: 1593, graphics: 1410}

- name: Return to the default clocks where there are any
  gpufleet.nvidia.application_clocks:
    clocks: default
    on_unsupported: skip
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
    run_setting("application_clocks", option="clocks")


if __name__ == "__main__":
    main()
