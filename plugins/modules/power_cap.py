#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: power_cap
short_description: Cap the power of every NVIDIA GPU on a node in an emergency
description:
  - Stores a ceiling on the node, and lowers each GPU that is above it. It stops at a board's minimum, raises only a GPU
    that a stricter cap lowered, and touches no other setting.
  - It waits for no other run. Each GPU stands alone. One that is lost, hangs or refuses is listed in RV(uncapped), and
    does not fail the task. If the driver itself is down or hangs, the cap is stored and the task fails.
  - Every writer of this collection respects the cap until it is lifted. It comes back after a reboot on nodes that have
    the role C(gpufleet.nvidia.gpu_config), and the module warns on others.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  limit:
    description:
      - Watts (V(250)), a share of each board's default limit (V(70%)), or V(min).
      - V(-20%) is a fifth below the limit that each GPU would have without the cap.
      - V(off) is the same as O(state=absent).
    type: raw
  duration:
    description:
      - How long from now the cap lasts, such as V(90m) or V(2h). The node then lifts it by itself, also after a reboot.
      - That needs systemd and a current C(gpufleet) command on the node. Without them the module warns, and the cap
        stays until it is lifted.
      - A cap without a duration replaces one that has an end. Lifting ignores this option.
    type: raw
    version_added: 1.1.0
  state:
    description:
      - V(absent) lifts the cap. Each GPU gets the limit that was last set under the cap, or else its stored policy's,
        or else the one it had before. A power budget still binds it.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.power_limit
  - module: gpufleet.nvidia.gpu_config
"""

EXAMPLES = r"""
- name: Shed load after a cooling failure
  gpufleet.nvidia.power_cap:
    limit: 70%

- name: Use a fifth less for two hours
  gpufleet.nvidia.power_cap:
    limit: -20%
    duration: 2h

- name: Lift the cap
  gpufleet.nvidia.power_cap:
    state: absent
"""

RETURN = r"""
out_of_service:
  description: As for M(gpufleet.nvidia.gpu_health_info). A node that is out of service is capped like any other.
  returned: success
  type: dict
  version_added: 1.1.0
power_cap:
  description: The cap that is now in force, or null.
  returned: success
  type: str
until:
  description: When the node will lift the cap, in UTC, or null.
  returned: success
  type: str
  sample: "2026-07-01T16:00:00Z"
  version_added: 1.1.0
changes:
  description: The changes, as M(gpufleet.nvidia.gpu_config) returns them.
  returned: success
  type: list
  elements: dict
uncapped:
  description:
    - The C(index), C(uuid) and C(reason) of each GPU that is not held at the cap.
    - That includes one without persistence mode, whose limit is written but lasts only while it has a client.
      C(needs_persistence) is true for it.
    - C(above_cap) is true for one that answers, has a power limit, and was not read back at or below the cap.
  returned: success
  type: list
  elements: dict
still_capped:
  description: After a lift, the C(index), C(uuid) and C(reason) of each GPU that is not back. Another lift finishes.
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
lost:
  description: The C(index), C(uuid) and C(reason) of each lost GPU.
  returned: success
  type: list
  elements: dict
watts_shed:
  description: By how much this run lowered the sum of the limits, RV(uncapped) GPUs aside. Negative after a lift.
  returned: success
  type: float
watts:
  description:
    - The sums C(limit_before), C(limit_after), C(draw_before) and C(draw_after), over the GPUs that answer.
    - A draw is measured, and null where no GPU tells it. In check mode C(draw_after) is null.
  returned: success
  type: dict
  version_added: 1.1.0
below_minimum:
  description: Whether the cap is a number of watts below the minimum of every board of the node.
  returned: success
  type: bool
  version_added: 1.1.0
notes:
  description: Those of the warnings that the playbook repeats in its summary.
  returned: success
  type: list
  elements: str
  version_added: 1.1.0
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.maintenance_record import out_of_service
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power.cap import change_cap


def main() -> None:
    state = {"type": "str", "choices": ["present", "absent"], "default": "present"}
    module = GpuModule({"limit": {"type": "raw"}, "duration": {"type": "raw"}, "state": state})
    limit = module.params["limit"] if module.params["state"] == "present" else "off"

    def work() -> dict[str, object]:
        result = change_cap(limit, module.nvml_options, module.check_mode, module.params["duration"])
        return {**result, "out_of_service": out_of_service()}

    module.finish(work)


if __name__ == "__main__":
    main()
