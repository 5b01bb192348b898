---
- name: Show the plan to the hooks
  ansible.builtin.set_fact:
    gpu_config_plan: "{{ _gpu_config_first }}"
    gpu_config_deferred: false
    gpu_config_reboot_external: false

- name: Drain the node
  ansible.builtin.include_role:
    name: "{{ _gpu_config_drainers[gpu_config_drain] }}"
    tasks_from: drain
  when: _gpu_config_first.waits and gpu_config_drain is truthy

- name: Run the site's tasks before the change
  ansible.builtin.include_tasks: "{{ gpu_config_before_disruption }}"
  when: _gpu_config_first.waits and gpu_config_before_disruption is truthy and not gpu_config_deferred | bool

- name: Change, reboot and verify
  ansible.builtin.include_tasks: change.yml
  when: not gpu_config_deferred | bool
