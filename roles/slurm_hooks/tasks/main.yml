---
- name: Give this node the scripts
  ansible.builtin.import_tasks: feature.yml
  vars:
    _slurm_hooks_feature: scripts
    _slurm_hooks_present: "{{ slurm_hooks_state == 'present' }}"
    _slurm_hooks_enabled: "{{ slurm_hooks_state == 'present' }}"
    _slurm_hooks_options: {}
