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
  - It changes no GPU. As root, and outside check mode, it keeps faults in the node's ledger and notes the error
    counters, which count by their rise from one check to the next.
version_added: 1.0.0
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
      - A list of checks to turn off, from V(gpu_count), V(recovery), V(pending_modes), V(ecc_double_bit),
        V(ecc_single_bit), V(ecc_sram), V(retired_pages), V(row_remapping), V(memory_health), V(pcie_width),
        V(pcie_generation), V(pcie_replays), V(pcie_errors), V(temperature), V(slowdown), V(thermal_violation),
        V(power_violation), V(nvlink), V(nvlink_errors), V(fabric), V(infiniband), V(expected), V(xid), V(sxid),
        V(drift), V(diagnostics), V(lost), V(repeat_offender) and V(records).
      - The fabric's check goes off with that of the NVLinks.
    type: raw
  fail_checks:
    description: A list of checks whose warnings are failures, and so drain the node. O(skip_checks) has the names.
    type: raw
    version_added: 1.1.0
  grace_period:
    description:
      - The seconds that the fabric and the NVLinks have to come up after the driver loads or a GPU is reset, and
        InfiniBand after boot. Until then they only warn. By default V(600).
    type: raw
    version_added: 1.1.0
  ignore_xids:
    description: A list of XIDs and SXIDs that give no finding, besides those that applications cause.
    type: raw
  fail_xids:
    description: A list of XIDs and SXIDs that fail the node, besides those that do by default.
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
      - By default a link is a warning if it is narrower than x8, than it once was, or than that of a like GPU.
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
    description:
      - Fewer degrees Celsius than this to the slowdown temperature are a warning. By default V(5).
      - From Ada and Hopper on, a board counts to its maximum operating temperature, which is a few degrees lower.
    type: raw
  max_thermal_violation:
    description: Throttling by heat for more than this percentage of the time since boot is a warning. By default V(1).
    type: raw
  max_power_violation:
    description:
      - Throttling by the power limit for more than this percentage of the time since boot is a warning. By default
        V(90).
      - An idle GPU is not judged, nor one whose limit is set below its default. Time up to the last check that found
        the GPU idle does not count.
    type: raw
  max_memory_temperature:
    description: Memory that is hotter than this, in degrees Celsius, is a warning. By default the board's limit, or 95.
    type: raw
    version_added: 1.1.0
  max_nvlink_errors:
    description: More CRC or symbol errors on a GPU's NVLinks in an hour are a warning. By default V(360000).
    type: raw
    version_added: 1.1.0
  max_pcie_errors:
    description:
      - More PCIe replays, or correctable errors, than this in an hour are a warning.
      - By default it follows the link, and is 1843 for 16 lanes of gen 5.
    type: raw
    version_added: 1.1.0
  min_infiniband_ports:
    description:
      - Fewer active InfiniBand ports than this are a failure. Only those count that reach O(min_infiniband_rate).
      - By default only a port that was active earlier in this boot is missed, with a warning.
    type: raw
    version_added: 1.1.0
  min_infiniband_rate:
    description: In Gb/s. Without O(min_infiniband_ports), any active port that is slower is a failure.
    type: raw
    version_added: 1.1.0
  expected_driver:
    description:
      - Another driver version is a warning. V(580) stands for the whole branch. Quote a version that has one dot.
      - It may be a list, and C(*) is a wildcard.
    type: raw
    version_added: 1.1.0
  expected_model:
    description: Words of the GPUs' name, such as V(H100), or a list of such names. Any other GPU is a warning.
    type: raw
    version_added: 1.1.0
  expected_vbios:
    description: Another VBIOS version is a warning. The forms are those of O(expected_driver).
    type: raw
    version_added: 1.1.0
  max_fault_episodes:
    description:
      - A board that has failed in more episodes than this is a repeat offender, which is a warning. By default V(2).
      - An episode ends at a reboot, or when the XIDs are cleared.
    type: raw
    version_added: 1.1.0
  fault_episode_days:
    description: How many days back those episodes count. By default V(7).
    type: raw
    version_added: 1.1.0
seealso:
  - module: gpufleet.nvidia.gpu_diagnostics
  - module: gpufleet.nvidia.gpu_history_info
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
out_of_service:
  description:
    - Null, unless this collection has the node out of service. Then it has C(owner), C(phase), C(since), C(reason) and
      C(why).
  returned: success
  type: dict
  version_added: 1.1.0
status:
  description: The worst severity among the findings.
  returned: success
  type: str
  choices: [pass, warn, fail]
findings:
  description: What is wrong, the gravest failure first.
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
      description: The GPU's index, or null for the whole node and for a GPU that the driver does not list.
      type: int
    uuid:
      description: The GPU's UUID, or null for the whole node and for a lost GPU that was never seen before.
      type: str
    serial:
      description: The board's serial number, or null.
      type: str
      version_added: 1.1.0
    pci_bus_id:
      description: The GPU's PCI address, or null.
      type: str
      version_added: 1.1.0
    message:
      description: The GPU, what was seen, and the processes on it.
      type: str
    summary:
      description: Only what was seen.
      type: str
      version_added: 1.1.0
    code:
      description: The number of an XID or SXID, else null.
      type: int
      version_added: 1.1.0
    advisory:
      description: True for a warning that drains no node, even where warnings do.
      type: bool
      version_added: 1.1.0
    processes:
      description: Those on the GPU, for a failure when it first showed, each with C(pid), C(name) and its Slurm C(job).
      type: list
      elements: dict
      version_added: 1.1.0
    remedy:
      description: What to do to the GPU or the node.
      type: str
      choices: [none, reset, reboot, replace]
not_checked:
  description:
    - The checks that could not run or are turned off, each with C(check), C(index), C(uuid), C(reason) and C(cause).
    - The cause is V(off), V(not_applicable), V(denied) for lack of root, V(starting) within the grace period, or
      V(error). The last two also give a warning.
  returned: success
  type: list
  elements: dict
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.maintenance_record import out_of_service
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import OPTIONS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine


def main() -> None:
    module = GpuModule({name: {"type": "raw"} for name in OPTIONS})
    options = {name: module.params[name] for name in OPTIONS}
    module.finish(
        lambda: {
            "changed": False,
            "out_of_service": out_of_service(),
            **examine(module.nvml_options, options, remember=not module.check_mode),
        }
    )


if __name__ == "__main__":
    main()
