---
- name: Note the site's own tasks for after a disruption
  ansible.builtin.set_fact:
    _gpufleet_after_disruption: "{{ gpu_config_after_disruption | default(none) }}"

- name: Refuse a task file that is not there
  ansible.builtin.fail:
    msg: >-
      gpu_config_after_disruption ({{ _gpufleet_after_disruption }}) is not allowed. Allowed: the full path of a task
      file that exists. Nothing was changed.
  when: _gpufleet_after_disruption is truthy and _gpufleet_after_disruption is not file

# After a drain gpu_config hands the node to its scheduler itself, so the health check has to get in before that.
- name: Apply the policy, and check the health before a drained node is resumed
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_config
  vars:
    gpu_config_after_disruption: "{{ playbook_dir }}/tasks/site/before_resume.yml"
  when: gpu_config_drain | default(none) is truthy

- name: Apply the policy
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_config
  when: gpu_config_drain | default(none) is falsy
