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
  _gpufleet_payload:
    description: The gpufleet command, which the action sends only to a node that needs it.
  state:
    description: Whether the command is there.
    type: str
    choices: [present, absent]
    default: present
  sha256:
    description: The digest of the command's archive.
    type: str
  settings:
    description: What to store for the command. The action makes it of C(expected_gpus), C(health) and C(library_path).
    type: dict
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# The fact node_tool_changed"

from ansible.module_utils.basic import AnsibleModule

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.result import finish
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.payload import Payload
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node_tool.command import install, uninstall
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.installed import Command


def main() -> None:
    archive = Payload()
    state = {"type": "str", "choices": ["present", "absent"], "default": "present"}
    options = {"state": state, "sha256": {"type": "str"}, "settings": {"type": "dict"}, **archive.option}
    module = AnsibleModule(options, supports_check_mode=True)
    params = module.params
    if params["state"] == "absent":
        finish(module, lambda: uninstall(module.check_mode))
    command = Command(params["sha256"], params["settings"])
    finish(module, lambda: install(command, archive.text, module.check_mode))


if __name__ == "__main__":
    main()
