---
- name: Apply or remove the policy
  ansible.builtin.include_tasks: "{{ gpu_config_state }}.yml"
