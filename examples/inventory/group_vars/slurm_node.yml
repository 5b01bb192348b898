---
gpufleet_expected_gpus: 4

# A change that needs a reboot waits for consent: -e gpufleet_drain_ok=true -e gpufleet_reboot_ok=true
gpu_config_drain: slurm

slurm_gres_types: {"*A100*": a100}
slurm_health_enabled: true
