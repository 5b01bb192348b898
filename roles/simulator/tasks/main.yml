---
- name: Install or remove the simulator
  ansible.builtin.include_tasks: "{{ simulator_state }}.yml"
