#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: api_restriction
short_description: Choose whether setting the clocks of NVIDIA GPUs needs root
description:
  - Restricts application clocks or auto boost to root, or opens them to every user.
  - It does not bind Slurm's C(--gpu-freq), which sets clocks as root for any user.
  - The setting is lost at a reboot or driver reload. Without persistence mode it is also lost when the GPU's last
    client leaves, and the module warns of that.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  api:
    description: V(application_clocks), the default, or V(auto_boost).
    type: raw
  restricted:
    description: V(true) for root only, V(false) for every user. Blank leaves it alone.
    type: raw
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.application_clocks
"""

EXAMPLES = r"""
- name: Let every user set application clocks
  gpufleet.nvidia.api_restriction:
    api: application_clocks
    restricted: false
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
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.values import as_keyword


def main() -> None:
    run_policy(
        {"api": {"type": "raw"}, "restricted": {"type": "raw", "required": True}},
        lambda params: {
            "api_restriction": {as_keyword(params["api"] or "") or "application_clocks": params["restricted"]}
        },
    )


if __name__ == "__main__":
    main()
