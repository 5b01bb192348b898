---
- name: Apply the role
  ansible.builtin.include_role:
    name: gpufleet.nvidia.{{ _gpufleet_role | default(_gpufleet_step) }}
