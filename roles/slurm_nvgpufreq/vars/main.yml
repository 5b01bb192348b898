---
_slurm_nvgpufreq_on: "{{ slurm_nvgpufreq_state == 'present' and slurm_nvgpufreq_enabled | default(false, true) | bool }}"
