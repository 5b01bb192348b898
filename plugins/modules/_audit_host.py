#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _audit_host
short_description: Read one host's row of the audit (private)
description:
  - Reads the GPUs, how they differ from a policy and the power cap, and their health. It changes nothing.
  - A sick driver or a bad policy is part of the row, and does not fail the task.
  - It is private to the playbook C(gpufleet.nvidia.audit), and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._driver
options:
  policy:
    description: The policy to compare with. If it is unset, blank or empty, the one stored on the node is used.
    type: raw
  expected_gpus:
    description: How many GPUs the host should have.
    type: raw
  health:
    description: Options of M(gpufleet.nvidia.gpu_health_info), laid over those stored on the node.
    type: raw
attributes:
  check_mode:
    description: Can run in check mode. It never changes anything.
    support: full
"""

EXAMPLES = r"""
- name: Compare the GPUs with the inventory
  gpufleet.nvidia._audit_host:
    policy: "{{ gpu_config_policy }}"
  register: audited
"""

RETURN = r"""
row:
  description: The host's entry in report.json.
  returned: success
  type: dict
cards:
  description: The UUIDs and serials that the policy's overrides name, as selectors.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._audit import audit
from ..module_utils._module import GpuModule


def main() -> None:
    options = ("policy", "expected_gpus", "health")
    module = GpuModule({name: {"type": "raw"} for name in options})
    module.finish(lambda: audit(module.driver, **{name: module.params[name] for name in options}))


if __name__ == "__main__":
    main()
