---
slurm_health_enabled: true
slurm_nvgpufreq_enabled: true
slurm_nvgpufreq_method: "{{ 'spank' if inventory_hostname == 'node2' else 'prolog' }}"
