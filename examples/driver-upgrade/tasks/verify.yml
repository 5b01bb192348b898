---
# After the reboot and the policy. The health checks come next, and see whether the fabric is up.
- name: Ask the driver that runs
  gpufleet.nvidia.gpu_facts:

- name: Check the driver's version
  ansible.builtin.assert:
    that: ansible_facts.gpufleet.driver_version == driver_version
    fail_msg: The node runs driver {{ ansible_facts.gpufleet.driver_version | default('none', true) }}, not {{ driver_version }}.
    quiet: true

- name: Check the fabric manager
  ansible.builtin.import_tasks: fabric_manager.yml
