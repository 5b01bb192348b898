---
slurm_job_stats_state: present
slurm_job_stats_enabled: false
slurm_job_stats_max_age: 365d
slurm_job_stats_timeout: 5
