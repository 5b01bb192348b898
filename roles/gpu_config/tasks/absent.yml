---
- name: Remove the units
  gpufleet.nvidia._files:
    files:
      - path: "{{ _gpu_config_units }}/gpufleet-apply.service"
      - path: "{{ _gpu_config_units }}/gpufleet-apply.path"
      - path: "{{ _gpu_config_units }}/gpufleet-correct.service"
      - path: "{{ _gpu_config_units }}/gpufleet-correct.timer"
      - path: "{{ _gpu_config_udev_rule }}"
      - path: "{{ _gpu_config_drop_in }}"
    units:
      - {name: gpufleet-correct.timer, enabled: false, started: false}
      - {name: gpufleet-correct.service, started: false}
      - {name: gpufleet-apply.path, enabled: false, started: false}
      - {name: gpufleet-apply.service, enabled: false, started: false}

- name: Remove the stored policy
  gpufleet.nvidia._gpu_policy:
    step: forget

- name: Say how to return to the defaults
  ansible.builtin.debug:
    msg: >-
      The GPUs are as they were. A reboot returns them to their defaults, except for ECC and, on Ampere, the MIG mode.
      For those, run the module gpufleet.nvidia.gpu_config with ecc: default, mig: false and on_unsupported: skip, and
      reboot. The gpufleet command goes with node_tool_state: absent.
