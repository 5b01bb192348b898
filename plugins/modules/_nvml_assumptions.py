#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _nvml_assumptions
short_description: Check this collection's assumptions about NVML on a node
description:
  - Private to the playbook C(gpufleet.nvidia.check_assumptions).
  - It only reads, unless it has consent. It then experiments on one idle GPU of each model, and puts each setting back.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._driver
options:
  gpus:
    description: The GPUs to check, as for M(gpufleet.nvidia.gpu_config).
    type: raw
  write:
    description: Consent to change settings that can be read, and so put back exactly.
    type: bool
    default: false
  disrupt:
    description: Consent to that, and to clock locks, staging ECC, turning persistence off and turning MIG on.
    type: bool
    default: false
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: It then only reads, whatever the consent.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: none
"""

EXAMPLES = r"""
- name: Check what can be checked by reading
  gpufleet.nvidia._nvml_assumptions:
"""

RETURN = r"""
report:
  description: The driver, the boards and each check's verdict, without serial numbers, UUIDs or bus ids.
  returned: success
  type: dict
summary:
  description: The number of checks that hold, were noted and were skipped, and the names of those that differ.
  returned: success
  type: dict
problem:
  description:
    - Why the checks stopped early, such as a hang or a setting that could not be put back. Otherwise empty.
    - It does not fail the task, so that the playbook can save the report first.
  returned: success
  type: str
"""

from ..module_utils._assumptions import report
from ..module_utils._module import GpuModule


def main() -> None:
    consent = {"type": "bool", "default": False}
    module = GpuModule({"gpus": {"type": "raw"}, "write": consent, "disrupt": consent})
    write, disrupt = (module.params[name] and not module.check_mode for name in ("write", "disrupt"))
    module.finish(lambda: report.run(module.driver, module.params["gpus"], write, disrupt))


if __name__ == "__main__":
    main()
