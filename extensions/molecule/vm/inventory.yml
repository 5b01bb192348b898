---
slurm_controller:
  hosts:
    controller:
slurm_node:
  hosts:
    node1:
gpu:
  children:
    slurm_node:
  vars:
    guest_vm: true
    simulator_gpus: [a100, a100, a100, a100]
    gpufleet_expected_gpus: 4
    gpu_config_policy: {persistence_mode: true, power_limit: 300}
    slurm_health_enabled: true
    slurm_nvgpufreq_enabled: true
    slurm_nvgpufreq_clock_range: 600-1400
    slurm_job_stats_enabled: true
    # Everything is slow under emulation.
    slurm_health_hooks: [prolog, epilog]
    slurm_health_timeout: 50
    slurm_job_stats_timeout: 60
all:
  vars:
    guest_mounts:
      /mnt/slurm: "{{ inventory_dir }}/../slurm"
      /mnt/scenario: "{{ inventory_dir }}"
