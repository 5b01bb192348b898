#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _install
short_description: Install or remove text files and systemd units in one task
description:
  - Private to this collection's roles. It may change in any release.
  - Units that are to be off are stopped and disabled first. Then files are written, and systemd reloads if one was a
    unit. Last, units are enabled and started. Where systemd does not run, units are only enabled or disabled.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  files:
    description: The files. Each is replaced in one step.
    type: list
    elements: dict
    default: []
    suboptions:
      path:
        description: Where the file goes. Missing folders are made.
        type: path
        required: true
      content:
        description: The text. Null removes the file, and then its folder if that is empty and ours or a drop-in's.
        type: str
      mode:
        description: The mode, in octal.
        type: str
        default: "0644"
  units:
    description: The systemd units.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: The unit's full name.
        type: str
        required: true
      enabled:
        description: Whether it starts at boot. Null leaves that alone.
        type: bool
      started:
        description: Whether it runs. Null leaves that alone. With V(true), a unit whose own file changed is restarted.
        type: bool
      restart:
        description: Restart it in any case, if it runs.
        type: bool
        default: false
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _base.install.Installed"

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.result import finish
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.edits import File
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.install import Unit, install


def main() -> None:
    file = {
        "path": {"type": "path", "required": True},
        "content": {"type": "str"},
        "mode": {"type": "str", "default": "0644"},
    }
    unit = {
        "name": {"type": "str", "required": True},
        "enabled": {"type": "bool"},
        "started": {"type": "bool"},
        "restart": {"type": "bool", "default": False},
    }
    lists = {"files": file, "units": unit}
    module = AnsibleModule(
        {name: {"type": "list", "elements": "dict", "default": [], "options": item} for name, item in lists.items()},
        supports_check_mode=True,
    )
    files = {
        Path(item["path"]): None if item["content"] is None else File(item["content"].encode(), int(item["mode"], 8))
        for item in module.params["files"]
    }
    finish(module, lambda: install(files, [Unit(**item) for item in module.params["units"]], module.check_mode))


if __name__ == "__main__":
    main()
