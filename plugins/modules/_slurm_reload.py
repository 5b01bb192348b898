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
  path:
    description: The slurm.conf.
    type: path
    default: /etc/slurm/slurm.conf
  prefix:
    description: Where Slurm is installed, if its commands are not on the PATH.
    type: path
"""

EXAMPLES = r"""
- name: Have the controller read its files again
  gpufleet.nvidia._slurm_reload:
    daemon: slurmctld
"""

RETURN = r"""
actions:
  description: What was done, of V(restart) and V(reconfigure).
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuFleetError
from ..module_utils._slurm.control import Slurm


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "daemon": {"type": "str", "required": True, "choices": ["slurmctld", "slurmd"]},
            "gres": {"type": "bool", "default": False},
            "restart": {"type": "bool", "default": False},
            "primary": {"type": "bool", "default": True},
            "path": {"type": "path", "default": "/etc/slurm/slurm.conf"},
            "prefix": {"type": "path"},
        },
        supports_check_mode=True,
    )
    params = module.params
    if module.check_mode:
        module.exit_json(changed=True, actions=[])
    slurm = Slurm(params["path"], params["prefix"])
    try:
        if params["daemon"] == "slurmctld":
            actions = slurm.reload_controller(params["gres"], params["restart"], params["primary"])
        else:
            actions = slurm.reload_node(params["gres"], params["restart"])
    except GpuFleetError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(actions), actions=actions)


if __name__ == "__main__":
    main()
