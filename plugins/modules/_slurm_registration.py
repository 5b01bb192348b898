#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_registration
short_description: Watch nodes register after a reload (private)
description:
  - Private to the role C(slurm_gres). It runs on a controller, once before the reload and once after it.
  - After the reload it resumes the nodes that the reload itself drained, and those that the role drained.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._slurm
options:
  nodes:
    description: The gres that each node must register with. For null any will do, and our own drain stays.
    type: dict
    required: true
  reasons:
    description: Why nodes were out of service earlier, or null, since Slurm writes over reasons.
    type: dict
    default: {}
  started:
    description: The C(started) of the call before the reload. Without it this is that call.
    type: dict
  timeout:
    description: Seconds to wait. Blank means 120.
    type: raw
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `started` and `reasons` by node before the reload, and `problems` by node after it"

import contextlib
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._base.errors import GpuFleetError
from ..module_utils._slurm import node_state
from ..module_utils._slurm.client import Slurm
from ..module_utils._slurm.gres import choices, options


def watch(params: dict[str, Any]) -> dict[str, Any]:
    slurm, wishes = Slurm(params["path"], params["prefix"]), params["nodes"]
    seconds = choices.count(params["timeout"], "slurm_gres_register_timeout") or node_state.REGISTER_SECONDS
    if params["started"] is None:
        states = {}
        with contextlib.suppress(GpuFleetError):  # A roll-back has to go on while the controller is down.
            states = slurm.nodes(list(wishes))
        reasons = {**params["reasons"], **node_state.reasons(states, params["reasons"])}
        return {
            "changed": False,
            "started": {name: state.started for name, state in states.items()},
            "reasons": reasons,
        }
    states, problems = node_state.await_registration(slurm, wishes, params["started"], seconds)
    finished = {name for name, wish in wishes.items() if wish and name not in problems}
    changed, warnings = node_state.settle(slurm, states, params["reasons"], finished)
    return {"changed": changed, "problems": problems, "warnings": warnings}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **options.SLURM_OPTIONS,
            "nodes": {"type": "dict", "required": True},
            "reasons": {"type": "dict", "default": {}},
            "started": {"type": "dict"},
            "timeout": {"type": "raw"},
        }
    )
    finish(module, lambda: watch(module.params))


if __name__ == "__main__":
    main()
