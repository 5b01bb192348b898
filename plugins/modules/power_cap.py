#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: power_cap
short_description: Cap the power of every NVIDIA GPU on a node in an emergency
description:
  - Stores a ceiling on the node, and lowers each GPU that is above it. It never raises a limit, stops at a board's
    minimum, and touches no other setting.
  - Each GPU stands alone. One that is lost or refuses is listed in RV(uncapped), and does not fail the task.
  - Every writer of this collection respects the cap until it is lifted. It comes back after a reboot on nodes that have
    the role C(gpufleet.nvidia.gpu_config), and the module warns on others.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  limit:
    description:
      - Watts (V(250)), a share of each board's default limit (V(70%)), or V(min).
      - V(off) is the same as O(state=absent).
    type: raw
  state:
    description: V(absent) lifts the cap. Each GPU gets its stored policy's limit, or else the one it had before.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = r"""
- name: Shed load after a cooling failure
  gpufleet.nvidia.power_cap:
    limit: 70%

- name: Lift the cap
  gpufleet.nvidia.power_cap:
    state: absent
"""

RETURN = r"""
power_cap:
  description: The cap that is now in force, or null.
  returned: success
  type: str
changes:
  description: The changes, as M(gpufleet.nvidia.gpu_config) returns them.
  returned: success
  type: list
  elements: dict
uncapped:
  description:
    - The C(index), C(uuid) and C(reason) of each GPU that is not held at the cap.
    - That includes one without persistence mode, whose limit is written but lasts only while it has a client.
  returned: success
  type: list
  elements: dict
lost:
  description: The C(index), C(uuid) and C(reason) of each lost GPU.
  returned: success
  type: list
  elements: dict
watts_shed:
  description: By how much this run lowered the sum of the limits, RV(uncapped) GPUs aside. Negative after a lift.
  returned: success
  type: float
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power_cap import change_cap


def main() -> None:
    state = {"type": "str", "choices": ["present", "absent"], "default": "present"}
    module = GpuModule({"limit": {"type": "raw"}, "state": state})
    limit = module.params["limit"] if module.params["state"] == "present" else "off"
    module.finish(lambda: change_cap(limit, module.driver, module.check_mode))


if __name__ == "__main__":
    main()
