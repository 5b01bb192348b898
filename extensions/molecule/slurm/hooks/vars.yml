---
slurm_health_enabled: true
slurm_nvgpufreq_enabled: true
slurm_nvgpufreq_method: "{{ 'spank' if inventory_hostname == 'node2' else 'prolog' }}"
slurm_nvgpufreq_clock_range: 600-1400
slurm_job_stats_enabled: true
slurm_job_stats_timeout: 60
