---
- name: Apply the policy
  hosts: gpu
  gather_facts: false
  tasks:
    - name: Apply it
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_config

    - name: Finish a change of ECC or MIG mode
      when: gpu_config_result.reboot_required
      block:
        - name: Power-cycle the simulated GPUs
          ansible.builtin.command:
            argv: [gpusim, reboot]
          changed_when: true

        - name: Apply the policy again, as the boot unit would
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_config
