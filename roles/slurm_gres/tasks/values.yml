---
- name: Plan the gres
  ansible.builtin.import_tasks: plan.yml
  vars:
    _slurm_gres_only_values: true
