---
- name: Remove the units and the stored policy
  gpufleet.nvidia._gpu_policy:
    state: absent

- name: Say how to return to the defaults
  ansible.builtin.debug:
    msg: >-
      The GPUs are as they were. A reboot returns them to their defaults, except for ECC and, on Ampere, the MIG mode.
      For those, run the module gpufleet.nvidia.gpu_config with ecc: default, mig: false and on_unsupported: skip, and
      reboot. The gpufleet command goes with node_tool_state: absent.
