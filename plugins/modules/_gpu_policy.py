#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_policy
short_description: Apply a policy and store it on the node
description:
  - Private to the role C(gpufleet.nvidia.gpu_config). It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  step:
    description: V(apply) the policy, V(finish) a disruptive change, or V(forget) what the role stored.
    type: str
    choices: [apply, finish, forget]
    default: apply
  policy:
    description: The policy. Null keeps the stored one.
    type: raw
  power_limit:
    description: A limit to lay over the policy's.
    type: raw
  persist:
    description: Store the policy once it has applied.
    type: bool
    default: true
  image:
    description: Only store the policy.
    type: bool
    default: false
  gate:
    description: What a disruptive change needs. V(open) is nothing, V(hooks) that they run first, and V(shut) consent.
    type: str
    choices: [open, hooks, shut]
    default: open
  reboot_ok:
    description: Whether the role may reboot.
    type: bool
    default: false
  rebooted:
    description: Whether it has just done so.
    type: bool
    default: false
  wait:
    description: Seconds to wait for the driver.
    type: float
    default: 0
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = r"""
- name: Apply and store a policy
  gpufleet.nvidia._gpu_policy:
    policy: {persistence_mode: true}
"""

RETURN = r"""
waits:
  description: Whether nothing was changed, because a disruptive change waits at the gate. C(changes) is then the plan.
  returned: for V(apply)
  type: bool
reboot:
  description: Whether the role should reboot now.
  returned: for V(apply)
  type: bool
unfinished:
  description: Whether an earlier run opened a disruptive change and did not finish it.
  returned: for V(apply)
  type: bool
persistenced:
  description: The drop-in for nvidia-persistenced, or null.
  returned: for V(apply), unless RV(waits)
  type: str
"""

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._rollout import Step, finish_maintenance, forget, roll_out


def run(module: GpuModule) -> dict[str, Any]:
    params = module.params
    if params["step"] != "apply":
        return {"finish": finish_maintenance, "forget": forget}[params["step"]](module.check_mode)
    driver = module.driver
    if params["policy"]:  # The inventory is the truth, also where it has no library_path any more.
        driver = driver._replace(library_path=params["library_path"] or None)
    return roll_out(Step(**{name: params[name] for name in Step._fields}), driver, module.check_mode)


def main() -> None:
    module = GpuModule(
        {
            "step": {"type": "str", "choices": ["apply", "finish", "forget"], "default": "apply"},
            "policy": {"type": "raw"},
            "power_limit": {"type": "raw"},
            "persist": {"type": "bool", "default": True},
            "image": {"type": "bool", "default": False},
            "gate": {"type": "str", "choices": ["open", "hooks", "shut"], "default": "open"},
            "reboot_ok": {"type": "bool", "default": False},
            "rebooted": {"type": "bool", "default": False},
            "wait": {"type": "float", "default": 0},
        }
    )
    module.finish(lambda: run(module))


if __name__ == "__main__":
    main()
