---
- name: Hook in
  ansible.builtin.import_role:
    name: gpufleet.nvidia.slurm_hooks
    tasks_from: feature
  vars:
    _slurm_hooks_feature: health
    _slurm_hooks_present: "{{ slurm_health_state == 'present' }}"
    _slurm_hooks_enabled: "{{ slurm_health_state == 'present' and slurm_health_enabled | default(false, true) | bool }}"
    _slurm_hooks_options:
      hooks: "{{ slurm_health_hooks }}"
      interval: "{{ slurm_health_interval }}"
      timeout: "{{ slurm_health_timeout }}"
      drain_on: "{{ slurm_health_drain_on }}"
      diagnostics: "{{ slurm_health_diagnostics }}"
