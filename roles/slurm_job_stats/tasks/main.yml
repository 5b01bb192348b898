---
- name: Hook in
  ansible.builtin.import_role:
    name: gpufleet.nvidia.slurm_hooks
    tasks_from: feature
  vars:
    _slurm_hooks_feature: job_stats
    _slurm_hooks_present: "{{ slurm_job_stats_state == 'present' }}"
    _slurm_hooks_enabled: "{{ slurm_job_stats_state == 'present' and slurm_job_stats_enabled | default(false, true) | bool }}"
    _slurm_hooks_options:
      max_age: "{{ slurm_job_stats_max_age }}"
      timeout: "{{ slurm_job_stats_timeout }}"
