#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node_gres
short_description: Set the gres of nodes in an existing slurm.conf
description:
  - Edits C(Gres=) on C(NodeName) lines and adds new names to C(GresTypes=). Every other byte stays, as do each file's
    owner and mode.
  - Follows C(Include), and understands host ranges, C(NodeName=DEFAULT), continued lines, comments, any letter case and
    CRLF. A host range is split only when its nodes come to differ.
  - It only edits files. It does not reconfigure Slurm, and it does not know whether jobs use a gres. The role
    C(gpufleet.nvidia.slurm_gres) does both.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  path:
    description: The slurm.conf. Relative includes are looked for beside it.
    type: path
    default: /etc/slurm/slurm.conf
  nodes:
    description:
      - Maps a node or a host range to its gres, as C(name[:type]:count). Several go in a list or between commas.
      - A name replaces all of the node's gres of that name, whatever their type. The node's other gres stay.
      - A count of 0 removes. V(gpu:0) removes every GPU, and V(gpu:t4:0) only those of that type. The name stays in
        C(GresTypes=), where dynamic nodes and accounting may still need it.
      - A node that no C(NodeName) line defines is an error.
    type: dict
    required: true
  backup:
    description: Keep a dated copy beside each file that changes.
    type: bool
    default: true
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
seealso:
  - plugin: gpufleet.nvidia.gres_conf
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Declare the GPUs of three nodes
  gpufleet.nvidia.slurm_node_gres:
    path: /etc/slurm/slurm.conf
    nodes:
      gpu[01-02]: gpu:a100:4
      gpu03: gpu:t4:2,shard:16

- name: Take the shards away again
  gpufleet.nvidia.slurm_node_gres:
    nodes:
      gpu03: shard:0
"""

RETURN = r"""
changes:
  description: The whole C(Gres=) before and after, for each node whose gres changed.
  returned: success
  type: dict
  sample: {gpu03: {before: "nic:1", after: "nic:1,gpu:t4:2"}}
gres_types_added:
  description: The names that were added to C(GresTypes=). Before Slurm 23.11 they need a restart of the daemons.
  returned: success
  type: list
  elements: str
  sample: [gpu]
files:
  description: The files that changed.
  returned: success
  type: list
  elements: str
  sample: [/etc/slurm/nodes.conf]
backup_files:
  description: The copies that were made.
  returned: success
  type: list
  elements: str
  sample: ["/etc/slurm/nodes.conf.2026-03-02@09:15:00.5f1c~"]
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._slurm.conf import editor, nodes


def _edit(params: dict[str, Any], check: bool) -> dict[str, Any]:
    warnings: list[str] = []
    with editor.locked(params["path"], warnings):
        config = editor.Config(params["path"])
        types = config.words("GresTypes")
        changes = nodes.set_gres(config, params["nodes"])
        files = config.changed
        backups = {} if check else editor.save(files, params["backup"])
    return {
        "changed": bool(files),
        "changes": {name: change._asdict() for name, change in changes.items()},
        "gres_types_added": [name for name in config.words("GresTypes") if name not in types],
        "files": [file.path for file in files],
        "backup_files": [backup for backup in backups.values() if backup],
        "diff": editor.diff(files),
        "warnings": warnings,
    }


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "path", "default": "/etc/slurm/slurm.conf"},
            "nodes": {"type": "dict", "required": True},
            "backup": {"type": "bool", "default": True},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: _edit(module.params, module.check_mode))


if __name__ == "__main__":
    main()
