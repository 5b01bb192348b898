---
slurm_nvgpufreq_state: present
slurm_nvgpufreq_enabled: false
slurm_nvgpufreq_method: prolog
slurm_nvgpufreq_clock_range: ""
