#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_diagnostics
short_description: Prove that a node's GPUs work, by loading them
description:
  - Runs copies and kernels with known answers on each idle GPU. The built-in engine needs only the driver.
  - A GPU that has a job is never loaded. Its tests are V(not_run), with the reason.
  - It changes no setting. The results go into the node's ledger, where a failure stays a finding of
    M(gpufleet.nvidia.gpu_health_info) until that test passes.
  - A failed test does not fail the task, and neither does a missing, mismatched or hung driver. Test RV(status).
version_added: 1.1.0
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._driver
options:
  gpus:
    description: The GPUs to test, as in M(gpufleet.nvidia.gpu_config). By default all.
    type: raw
  level:
    description:
      - V(quick), the default, runs V(software) and V(context).
      - V(medium) adds V(pcie), V(memory), V(memory_bandwidth), V(peer) and V(compute).
      - V(long) adds V(stress).
    type: raw
  tests:
    description: A list of those tests, to run in place of a level.
    type: raw
  engine:
    description: V(builtin), the default, or V(dcgm) for an installed C(dcgmi diag).
    type: raw
  duration:
    description: How long V(stress) runs, in seconds or with a unit, such as V(30m). By default V(10m), and up to V(7d).
    type: raw
  floors:
    description:
      - A mapping of tests to the speed below which a GPU fails. V(pcie), V(memory_bandwidth) and V(peer) are in GB/s,
        and V(compute) and V(stress) in GFLOP/s.
      - Without it a test has a floor that follows from the hardware, and missing that is a warning.
    type: raw
  min_pcie_width:
    description:
      - The lanes that each GPU's link must have. A link that is narrower under load, or too slow for that width, fails.
      - By default the health option that is stored on the node. Without one, a link that is behind the widest of its
        model on this node, now or in the ledger, is a warning.
    type: raw
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: It loads nothing and stores nothing. Each result is V(not_run), and says whether the test would run.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: N/A
    details: It changes no setting.
notes:
  - O(timeout) also limits each call into CUDA. A GPU that outlasts it fails.
  - Give a long run the keyword C(async), so that it does not depend on the connection.
seealso:
  - module: gpufleet.nvidia.gpu_health_info
"""

EXAMPLES = r"""
- name: Test the GPUs
  gpufleet.nvidia.gpu_diagnostics:
    level: medium
  register: diagnosis

- name: Stop unless every test ran and none failed
  ansible.builtin.assert:
    that: diagnosis.status in ['pass', 'warn']
    fail_msg: "{{ diagnosis.results | rejectattr('status', 'eq', 'pass') | map(attribute='message') | unique }}"

- name: Burn in a delivery, and hold it to the agreed figures
  gpufleet.nvidia.gpu_diagnostics:
    level: long
    duration: 2h
    floors: {pcie: 48, memory_bandwidth: 2500}
  async: 9000
  poll: 60
"""

RETURN = r"""
status:
  description: The first of V(fail), V(not_run), V(warn) and V(pass) that any result has.
  returned: success
  type: str
  choices: [pass, warn, fail, not_run]
findings:
  description: What is wrong, failures first, as M(gpufleet.nvidia.gpu_health_info) gives it. C(check) is the test.
  returned: success
  type: list
  elements: dict
results:
  description: One for each test and GPU, or for each MIG instance where MIG is on.
  returned: success
  type: list
  elements: dict
  contains:
    test:
      description: The test's name.
      type: str
      sample: pcie
    index:
      description: The GPU's index, or null for the whole node.
      type: int
    uuid:
      description: The GPU's UUID, or null for the whole node and for a GPU that no longer tells it.
      type: str
    name:
      description: The GPU's model.
      type: str
    serial:
      description: The GPU's serial number, or null.
      type: str
    instance:
      description: The MIG instance's UUID, or null.
      type: str
    settings:
      description: What the site has set that changes the GPU's speed. Figures compare only where this is the same.
      type: str
      sample: 560 W, ECC on
    status:
      description: The verdict.
      type: str
      choices: [pass, warn, fail, not_run]
    value:
      description: The speed, or for V(memory) the share that was tested. Null where nothing was measured.
      type: float
    unit:
      description: The unit of the value and the floor.
      type: str
      sample: GB/s
    floor:
      description: The least value that passes, or null.
      type: float
    usual:
      description: The median of this board's last 20 figures with the same settings, or null.
      type: float
    message:
      description: What was seen, or why the test did not run.
      type: str
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.request import OPTION_NAMES, parse_request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.run import diagnose


def main() -> None:
    module = GpuModule({name: {"type": "raw"} for name in OPTION_NAMES})
    options = {name: module.params[name] for name in OPTION_NAMES}
    module.finish(
        lambda: {"changed": False, **diagnose(parse_request(options), module.nvml_options, module.check_mode)}
    )


if __name__ == "__main__":
    main()
