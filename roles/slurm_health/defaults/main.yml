---
slurm_health_state: present
slurm_health_enabled: false
slurm_health_hooks: [prolog, epilog, periodic]
slurm_health_interval: 300
slurm_health_timeout: 10
slurm_health_drain_on: fail
slurm_health_diagnostics: {}
