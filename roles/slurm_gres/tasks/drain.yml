---
- name: Take the node out of service
  ansible.builtin.import_tasks: empty.yml
  vars:
    _slurm_gres_needed: true
    _slurm_gres_changes: "{{ gpu_config_plan.changes }}"

- name: Tell gpu_config how to go on
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    gpu_config_deferred: "{{ _slurm_gres_deferred | bool }}"
    gpu_config_reboot_external: "{{ _slurm_gres_drain.external }}"
    _slurm_gres_drained_as: "{{ _slurm_gres_drain.reason | default('') }}"
