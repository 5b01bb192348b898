---
- name: Set up genv
  ansible.builtin.import_playbook: gpufleet.nvidia.genv
