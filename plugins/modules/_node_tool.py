#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_tool
short_description: Install or remove the gpufleet command
description:
  - Private to the role C(gpufleet.nvidia.node_tool). It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  state:
    description: Whether the command is there.
    type: str
    choices: [present, absent]
    default: present
  expected_gpus:
    description: How many GPUs the node should have.
    type: raw
  health:
    description: Options of M(gpufleet.nvidia.gpu_health_info), for checks that run on the node.
    type: raw
  library_path:
    description: Where the driver's library is, if the system's loader does not find it.
    type: path
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
"""

EXAMPLES = r"""
- name: Install the command
  gpufleet.nvidia._node_tool:
    expected_gpus: 8
"""

RETURN = r"""
ansible_facts:
  description: C(node_tool_changed) says whether the command or its settings changed.
  returned: success
  type: dict
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import CarriedModule, finish
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node_tool import install, uninstall


def main() -> None:
    node = {"expected_gpus": {"type": "raw"}, "health": {"type": "raw"}, "library_path": {"type": "path"}}
    state = {"type": "str", "choices": ["present", "absent"], "default": "present"}
    module = CarriedModule({"state": state, **node}, supports_check_mode=True)
    if module.params["state"] == "absent":
        finish(module, lambda: uninstall(module.check_mode))
    finish(module, lambda: install(module.cargo, {key: module.params[key] for key in node}, module.check_mode))


if __name__ == "__main__":
    main()
