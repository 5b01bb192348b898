---
slurm_nvgpufreq_state: present
slurm_nvgpufreq_enabled: false
slurm_nvgpufreq_method: prolog
