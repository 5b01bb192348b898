---
- name: Configure
  ansible.builtin.import_playbook: gpufleet.nvidia.configure
  vars:
    gpufleet_batch: 100%
