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
    description: On any host but a controller, the C(gres) of the controller, which this host's slurm.conf follows.
    type: dict
  edit:
    description: Whether to edit slurm.conf. Blank means yes.
    type: raw
  restore:
    description: The C(backups) of an earlier call. The plans are then applied to those.
    type: dict
    default: {}
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _slurm.gres.write.Written"

from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._base.values import parse_boolean
from ..module_utils._slurm.client import Slurm
from ..module_utils._slurm.conf import gres_conf
from ..module_utils._slurm.gres import options
from ..module_utils._slurm.gres.write import write_gres


def write(params: dict[str, Any], check: bool) -> Mapping[str, Any]:
    result = write_gres(
        Slurm(params["path"], params["prefix"]),
        gres_conf.grouped(params["plans"]),
        leader=params["leader"],
        edit=parse_boolean(params["edit"], "slurm_gres_edit", True),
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
