#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_config
short_description: Set NVIDIA GPUs to a whole policy in one run
description:
  - The options are a policy, the same mapping as the role variable C(gpu_config_policy). A setting that is unset, null
    or blank is left alone.
  - Persistence mode goes on first and off last. ECC and the MIG mode are compared with their pending values.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  persistence_mode:
    description: V(true) or V(false). Without it, an idle GPU forgets every setting but O(ecc) and O(mig).
    type: raw
  ecc:
    description: V(true), V(false) or V(default). It takes a reboot.
    type: raw
  power_limit:
    description:
      - Watts (V(300), V(300 W)), a share of the board's default limit (V(80%)), V(min), V(max) or V(default).
    type: raw
  application_clocks:
    description:
      - A mapping of C(memory) and C(graphics) in MHz, text such as V(1593,1410), V(max) or V(default).
      - See M(gpufleet.nvidia.application_clocks).
    type: raw
  locked_gpu_clocks:
    description:
      - A mapping of C(min) and C(max) in MHz, text such as V(1200-1410), or one number.
      - V(default) or V(off) is no lock.
      - See M(gpufleet.nvidia.locked_clocks).
    type: raw
  locked_memory_clocks:
    description: As O(locked_gpu_clocks), for the memory clock.
    type: raw
  auto_boost:
    description: V(true) or V(false), on boards before Pascal. It sets the default that applications start with.
    type: raw
  api_restriction:
    description: A mapping from C(application_clocks) or C(auto_boost) to V(restricted) (root only) or V(unrestricted).
    type: raw
  compute_mode:
    description:
      - V(default), V(prohibited) or V(exclusive_process), or their numbers in C(nvidia-smi), V(0), V(2) and V(3).
      - MIG rules out V(exclusive_process).
    type: raw
  accounting:
    description: V(true) or V(false). Turning it off erases the driver's records. MIG rules it out.
    type: raw
  mig:
    description:
      - A mapping from profile names to counts, V(true) for MIG with no instances, or V(false).
      - See M(gpufleet.nvidia.mig).
    type: raw
  overrides:
    description:
      - A list of up to 10,000 mappings, each with C(gpus) and settings, for a mixed fleet.
      - They apply within O(gpus), key by key, and later ones win. One that matches no GPU is fine.
    type: raw
extends_documentation_fragment:
  - gpufleet.nvidia._selection
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
seealso:
  - module: gpufleet.nvidia.gpu_facts
  - module: gpufleet.nvidia.power_cap
"""

EXAMPLES = r"""
- name: Set a mixed node
  gpufleet.nvidia.gpu_config:
    persistence_mode: true
    ecc: true
    power_limit: 300
    compute_mode: exclusive_process
    overrides:
      - gpus: ["name:*T4*"]
        power_limit: 60

- name: Return to the defaults
  gpufleet.nvidia.gpu_config:
    power_limit: default
    application_clocks: default
    locked_gpu_clocks: default
    compute_mode: default
    on_unsupported: skip
"""

RETURN = r"""
changes:
  description: One item for each setting of a GPU that changed.
  returned: success
  type: list
  elements: dict
  contains:
    index:
      description: The GPU's NVML index.
      type: int
    uuid:
      description: The GPU's UUID.
      type: str
    setting:
      description: The key in a policy.
      type: str
    before:
      description: The earlier value, in policy notation. For ECC and the MIG mode, the pending one.
      type: raw
    after:
      description: The new value, in policy notation.
      type: raw
    disruptive:
      description: Whether the change needs a reboot or repartitions the GPU.
      type: bool
unsupported:
  description: The C(index), C(uuid), C(setting) and C(reason) of each setting that a board lacks.
  returned: success
  type: list
  elements: dict
lost:
  description: The C(index), C(uuid) and C(reason) of each lost GPU that was skipped.
  returned: success
  type: list
  elements: dict
held:
  description: The C(index), C(uuid), C(setting) and C(reason) of each setting that was left to a running Slurm job.
  returned: success
  type: list
  elements: dict
reboot_required:
  description: Whether a wanted ECC or MIG mode is still pending. It stays true until the node has rebooted.
  returned: success
  type: bool
pending:
  description: The C(index), C(uuid) and C(setting) of each mode that waits for a reboot.
  returned: success
  type: list
  elements: dict
undone:
  description: The changes that were taken back, in the form of C(changes).
  returned: when a write failed
  type: list
  elements: dict
not_undone:
  description: The changes that could not be taken back, each with its C(reason).
  returned: when a write failed
  type: list
  elements: dict
state_unknown:
  description: True, since nobody knows which writes took effect.
  returned: when an NVML call hung
  type: bool
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.policy_module import run_policy
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.parse import POLICY_KEYS


def main() -> None:
    run_policy({key: {"type": "raw"} for key in POLICY_KEYS}, lambda params: {key: params[key] for key in POLICY_KEYS})


if __name__ == "__main__":
    main()
