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
  host_policy:
    description: What the host adds to that policy.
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

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `row`, the host's entry in report.json, and `cards`, those that the policy's overrides name"

from ..module_utils._ansible.gpu_module import GpuModule
from ..module_utils._audit.host import audit


def main() -> None:
    options = ("policy", "host_policy", "expected_gpus", "health")
    module = GpuModule({name: {"type": "raw"} for name in options})
    module.finish(lambda: audit(module.nvml_options, **{name: module.params[name] for name in options}))


if __name__ == "__main__":
    main()
