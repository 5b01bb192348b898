---
# For a playbook that does not know whether the hooks are in use: the inventory's switches tell.
- name: Note whether any host has hooks
  ansible.builtin.set_fact:
    _slurm_hooks_in_inventory: "{{ (_nvgpufreq + _health + _job_stats) | select | map('bool') | select | list | length > 0 }}"
  vars:
    _hosts: "{{ groups.all | map('extract', hostvars) | list }}"
    _nvgpufreq: >-
      {{ [] if slurm_nvgpufreq_state | default('') == 'absent'
         else _hosts | map(attribute='slurm_nvgpufreq_enabled', default=false) | list }}
    _health: >-
      {{ [] if slurm_health_state | default('') == 'absent'
         else _hosts | map(attribute='slurm_health_enabled', default=false) | list }}
    _job_stats: >-
      {{ [] if slurm_job_stats_state | default('') == 'absent'
         else _hosts | map(attribute='slurm_job_stats_enabled', default=false) | list }}
  run_once: true  # noqa: run-once[task]

- name: Give this node the scripts if so
  ansible.builtin.import_tasks: feature.yml
  vars:
    _slurm_hooks_feature: scripts
    _slurm_hooks_present: false
    _slurm_hooks_enabled: "{{ slurm_hooks_state == 'present' and _slurm_hooks_in_inventory }}"
    _slurm_hooks_options: {}
