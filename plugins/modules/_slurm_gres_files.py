#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_gres_files
short_description: Write planned gres into a host's slurm.conf and gres.conf (private)
description:
  - Private to the role C(slurm_gres). It runs on the controllers first, and then on hosts with files of their own.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._slurm
options:
  plans:
    description: The plans of the nodes that this host's files serve.
    type: list
    elements: dict
    default: []
  leader:
    description: On any host but a controller, the RV(gres) of the controller, which this host's slurm.conf follows.
    type: dict
  edit:
    description: Whether to edit slurm.conf. Blank means yes.
    type: raw
  restore:
    description: The RV(backups) of an earlier call. The plans are then applied to those.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Write the plans on a controller
  gpufleet.nvidia._slurm_gres_files:
    plans: "{{ planned.plans }}"
"""

RETURN = r"""
backups:
  description: The backup of each file that changed, or null for a new file.
  returned: success
  type: dict
gres:
  description: The gpu, shard and mps of every node, by host range.
  returned: on a controller
  type: dict
shared_plans:
  description: The plans for a shared gres.conf, with like nodes grouped.
  returned: on a controller
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import finish
from ..module_utils._slurm import choices, gres_conf, options, rollout
from ..module_utils._slurm.control import Slurm


def write(params: dict[str, Any], check: bool) -> dict[str, Any]:
    result = rollout.write(
        Slurm(params["path"], params["prefix"]),
        gres_conf.grouped(params["plans"]),
        leader=params["leader"],
        edit=choices.switch(params["edit"], "slurm_gres_edit", True),
        restore=params["restore"],
        check=check,
    )
    # Every host reads this result, so it must not echo the whole fleet's plans.
    return {**result, "invocation": {}}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **options.SLURM_OPTIONS,
            "plans": {"type": "list", "elements": "dict", "default": []},
            "leader": {"type": "dict"},
            "edit": {"type": "raw"},
            "restore": {"type": "dict", "default": {}},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: write(module.params, module.check_mode))


if __name__ == "__main__":
    main()
