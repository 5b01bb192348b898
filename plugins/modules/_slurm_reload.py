#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_reload
short_description: Have a Slurm daemon take up changed files (private)
description:
  - Private to the Slurm roles. Run it on the controllers first, and then on the nodes whose gres changed.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  daemon:
    description: The daemon on this host.
    type: str
    required: true
    choices: [slurmctld, slurmd]
  gres:
    description: Whether gres changed. Before Slurm 23.11 that takes a restart. A slurmd that is not running is started.
    type: bool
    default: false
  restart:
    description: Restart on every version.
    type: bool
    default: false
  primary:
    description: Whether this slurmctld runs C(scontrol reconfigure), which reaches every slurmd.
    type: bool
    default: true
extends_documentation_fragment:
  - gpufleet.nvidia._slurm
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `actions`: which of restart and reconfigure it did"

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._slurm.client import Slurm
from ..module_utils._slurm.gres.options import SLURM_OPTIONS


def _reload(params: dict[str, Any], check: bool) -> dict[str, Any]:
    if check:
        return {"changed": True, "actions": []}
    slurm = Slurm(params["path"], params["prefix"])
    if params["daemon"] == "slurmctld":
        actions = slurm.reload_controller(params["gres"], params["restart"], params["primary"])
    else:
        actions = slurm.reload_node(params["gres"], params["restart"])
    return {"changed": bool(actions), "actions": actions}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "daemon": {"type": "str", "required": True, "choices": ["slurmctld", "slurmd"]},
            "gres": {"type": "bool", "default": False},
            "restart": {"type": "bool", "default": False},
            "primary": {"type": "bool", "default": True},
            **SLURM_OPTIONS,
        },
        supports_check_mode=True,
    )
    finish(module, lambda: _reload(module.params, module.check_mode))


if __name__ == "__main__":
    main()
