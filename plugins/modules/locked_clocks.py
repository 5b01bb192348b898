#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: locked_clocks
short_description: Lock the clocks of NVIDIA GPUs to a range
description:
  - Requests a range for the graphics clock (Volta and later) or the memory clock (Ampere and later, not every board).
    The driver does not promise that the clock obeys it.
  - NVML cannot read a lock back. So the module always writes it, and a record of this boot's locks decides whether that
    counts as a change. The record does not see a lock or reset by another program, or a driver reload.
  - The setting is lost at a reboot or driver reload. Without persistence mode it is also lost when the GPU's last
    client leaves, and the module warns of that.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  graphics:
    description:
      - In MHz, as a mapping of C(min) and C(max), as text such as V(1200-1410), or as one number for both.
      - V(default) removes the lock. Unset or blank leaves it alone.
    type: raw
  memory:
    description: The same for the memory clock.
    type: raw
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.application_clocks
"""

EXAMPLES = r"""
- name: Hold the graphics clock between 1200 and 1410 MHz
  gpufleet.nvidia.locked_clocks:
    graphics: {min: 1200, max: 1410}

- name: Remove both locks
  gpufleet.nvidia.locked_clocks:
    graphics: default
    memory: default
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

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.policy_module import run_policy


def main() -> None:
    run_policy(
        {"graphics": {"type": "raw"}, "memory": {"type": "raw"}},
        lambda params: {"locked_gpu_clocks": params["graphics"], "locked_memory_clocks": params["memory"]},
    )


if __name__ == "__main__":
    main()
