#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig
short_description: Partition NVIDIA GPUs with MIG
description:
  - Sets the MIG mode, and makes GPU instances that each hold one compute instance. Placements are solved before
    anything is created. Instances that fit the layout are kept, with their UUIDs.
  - An instance that is in use is never destroyed. The error names its processes.
  - A change of mode resets an Ampere GPU. While another client holds it, the mode stays pending, no instance is made,
    and RV(reboot_required) is true.
  - A driver may hide its profiles while MIG is off. Check mode then warns that it cannot check the layout, and a real
    run that finds it impossible turns the mode off again.
  - Instances are lost at a reboot, and so is the mode from Hopper on. The role C(gpufleet.nvidia.gpu_config) brings
    both back. Instances that an undo makes again may have new UUIDs.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  layout:
    description:
      - A mapping from the driver's profile names to counts. V(true) is MIG with no instances, and V(false) turns it
        off. Blank leaves it alone.
    type: raw
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.gpu_facts
"""

EXAMPLES = r"""
- name: Split the first GPU in three
  gpufleet.nvidia.mig:
    gpus: 0
    layout: {3g.40gb: 1, 2g.20gb: 2}

- name: Turn MIG off wherever there is any
  gpufleet.nvidia.mig:
    layout: false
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
    run_setting("mig", option="layout")


if __name__ == "__main__":
    main()
