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
    description: The RV(started) of the call before the reload. Without it this is that call.
    type: dict
  timeout:
    description: Seconds to wait. Blank means 120.
    type: raw
"""

EXAMPLES = r"""
- name: Note the node's state
  gpufleet.nvidia._slurm_registration:
    nodes:
      gpu01: gpu:a100:4
"""

RETURN = r"""
started:
  description: When each node's slurmd began.
  returned: before the reload
  type: dict
reasons:
  description: Why each node is out of service, or null.
  returned: before the reload
  type: dict
problems:
  description: What is wrong with each node that did not register as planned.
  returned: after the reload
  type: dict
"""

import contextlib
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuFleetError
from ..module_utils._module import finish
from ..module_utils._slurm import choices, options, service
from ..module_utils._slurm.control import Slurm


def watch(params: dict[str, Any]) -> dict[str, Any]:
    slurm, wishes = Slurm(params["path"], params["prefix"]), params["nodes"]
    seconds = choices.count(params["timeout"], "slurm_gres_register_timeout") or service.REGISTER_SECONDS
    if params["started"] is None:
        states = {}
        with contextlib.suppress(GpuFleetError):  # A roll-back has to go on while the controller is down.
            states = slurm.nodes(list(wishes))
        reasons = {**params["reasons"], **service.reasons(states, params["reasons"])}
        return {
            "changed": False,
            "started": {name: state.started for name, state in states.items()},
            "reasons": reasons,
        }
    states, problems = service.await_registration(slurm, wishes, params["started"], seconds)
    finished = {name for name, wish in wishes.items() if wish and name not in problems}
    changed, warnings = service.settle(slurm, states, params["reasons"], finished)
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
