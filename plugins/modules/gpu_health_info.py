#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_health_info
short_description: Check whether a node's GPUs are fit for a job
description:
  - Reads the driver, each GPU's counters and this boot's XIDs, and gives findings with a remedy. It runs no load.
  - A finding does not fail the task, and neither does a missing, mismatched or hung driver. Test RV(status).
  - An option that is unset or blank takes the value that the role C(gpufleet.nvidia.node_tool) stored on the node, and
    else the default that its description names.
  - Without root, the checks that need it are listed in RV(not_checked).
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes.info
options:
  gpus:
    description:
      - The GPUs to check, as in M(gpufleet.nvidia.gpu_config). By default all.
      - The driver and the GPU count are always checked for the whole node.
    type: raw
  expected_gpus:
    description:
      - How many GPUs the node has. Fewer is a failure, and more a warning.
      - Without it, a GPU that vanished before the driver loaded goes unnoticed. With V(0), a node needs no driver.
    type: raw
  skip_checks:
    description:
      - A list of checks to turn off, from V(gpu_count), V(lost), V(recovery), V(ecc_double_bit), V(ecc_single_bit),
        V(ecc_sram), V(retired_pages), V(row_remapping), V(pcie_width), V(pcie_generation), V(pcie_replays),
        V(temperature), V(slowdown), V(thermal_violation), V(power_violation), V(pending_modes), V(nvlink), V(xid) and
        V(drift).
    type: raw
  ignore_xids:
    description: A list of XIDs that give no finding, besides those that applications cause.
    type: raw
  fail_xids:
    description: A list of XIDs that fail the node, besides those that do by default.
    type: raw
  max_double_bit_errors:
    description: More uncorrected ECC errors than this since the GPU's last reset are a failure. By default V(0).
    type: raw
  max_single_bit_errors:
    description: More corrected ECC errors than this since the GPU's last reset are a warning. By default V(1000).
    type: raw
  max_retired_pages:
    description: More retired memory pages than this are a failure. By default V(59).
    type: raw
  min_pcie_width:
    description:
      - Fewer PCIe lanes than this are a failure.
      - By default a link below the board's width is a warning, except x8 on boards that commonly run so, as the T4.
    type: raw
  min_pcie_generation:
    description:
      - A busy GPU below this PCIe generation is a failure. An idle one is never judged.
      - By default a busy GPU below the highest generation of board and slot is a warning.
    type: raw
  max_pcie_replays:
    description: More PCIe replays than this are a warning. By default V(1000).
    type: raw
  min_nvlinks:
    description:
      - Fewer live NVLinks than this on a GPU that has NVLink are a failure.
      - By default a GPU is compared with the others of its model.
    type: raw
  min_temperature_margin:
    description: Fewer degrees Celsius than this to the slowdown temperature are a warning. By default V(5).
    type: raw
  max_thermal_violation:
    description: Throttling by heat for more than this percentage of the time since boot is a warning. By default V(1).
    type: raw
  max_power_violation:
    description:
      - Throttling by the power limit for more than this percentage of the time since boot is a warning. By default
        V(90).
      - A GPU whose limit is set below its default is not judged.
    type: raw
"""

EXAMPLES = r"""
- name: Check the GPUs
  gpufleet.nvidia.gpu_health_info:
    expected_gpus: 8
    max_single_bit_errors: 100
    skip_checks: [power_violation]
  register: health

- name: Stop on a node that is not fit
  ansible.builtin.assert:
    that: health.status != 'fail'
    fail_msg: "{{ health.findings | map(attribute='message') | join(' ') }}"
"""

RETURN = r"""
status:
  description: The worst severity among the findings.
  returned: success
  type: str
  choices: [pass, warn, fail]
findings:
  description: What is wrong, failures first.
  returned: success
  type: list
  elements: dict
  contains:
    check:
      description: The check's name.
      type: str
      sample: ecc_double_bit
    severity:
      description: V(fail) if the node should take no job, else V(warn).
      type: str
    index:
      description: The GPU's index, or null for the whole node.
      type: int
    uuid:
      description: The GPU's UUID, or null for the whole node and for a GPU that no longer tells it.
      type: str
    message:
      description: What was seen.
      type: str
    remedy:
      description: What to do to the GPU or the node.
      type: str
      choices: [none, reset, reboot, replace]
not_checked:
  description: The checks that could not run or are turned off, each with C(check), C(index), C(uuid) and C(reason).
  returned: success
  type: list
  elements: dict
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.check import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import OPTION_NAMES
from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import GpuModule


def main() -> None:
    module = GpuModule({name: {"type": "raw"} for name in OPTION_NAMES})
    options = {name: module.params[name] for name in OPTION_NAMES}
    module.finish(lambda: {"changed": False, **examine(module.driver, options)})


if __name__ == "__main__":
    main()
