#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _hardware_check
short_description: Check this collection's assumptions about NVML on a node
description:
  - Private to the playbook C(gpufleet.nvidia.check_assumptions).
  - It runs the diagnostics on one idle GPU of each model, at the level V(quick), or with consent V(medium).
  - It changes no setting without consent. With it, it experiments on those GPUs, and puts each setting back.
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

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _hardware_check.report.Result"

from ..module_utils._ansible.gpu_module import GpuModule
from ..module_utils._hardware_check import report


def main() -> None:
    consent = {"type": "bool", "default": False}
    module = GpuModule({"gpus": {"type": "raw"}, "write": consent, "disrupt": consent})
    write, disrupt = (module.params[name] and not module.check_mode for name in ("write", "disrupt"))
    load = not module.check_mode
    module.finish(lambda: report.run(module.nvml_options, module.params["gpus"], write, disrupt, load))


if __name__ == "__main__":
    main()
